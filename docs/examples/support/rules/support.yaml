settings:
  timezone: Europe/Berlin
  caller: [user.id]

shared:
  - tools: [refund, delete_order]
    let:
      order: find_order(order_id)
    rules:
      # It comes first, so that no later rule describes another tenant's order.
      - id: own-order
        require: order != null and order.tenant_id == context.tenant.id
        message: There is no such order.

tools:
  refund:
    rules:
      - {id: tenant-cap, field: amount, amount: {max: context.tenant.refund_cap, decimals: 2}}
      - id: within-total
        require: order == null or amount <= order.total - order.refunded
        message: Only {order.total - order.refunded} is left to refund.
      - id: three-a-day # on trial
        budget: {max: 3, per: day, by: context.user.id}
        otherwise: log
    examples:
      - context: &north {user: {id: u1, role: agent}, tenant: {id: north, refund_cap: 50}}
        lookups:
          find_order('N-1'): {tenant_id: north, total: 40, refunded: 0}
          find_order('S-1'): {tenant_id: south, total: 300, refunded: 0}
        calls:
          - {arguments: {order_id: S-1, amount: 5}, expect: reject, rule: own-order}
          - {arguments: {order_id: N-1, amount: 60}, expect: reject, rule: tenant-cap}
          - {arguments: {order_id: N-1, amount: 45}, expect: reject, rule: within-total}
          - {arguments: {order_id: N-1, amount: 5}, expect: pass}
          - {arguments: {order_id: N-1, amount: 5}, expect: pass}
          - {arguments: {order_id: N-1, amount: 5}, expect: pass}
          - {arguments: {order_id: N-1, amount: 5}, expect: pass, rule: three-a-day}

  delete_order:
    when: context.user.role == 'admin'
    examples:
      - {arguments: {order_id: N-1}, context: *north, expect: reject, rule: name}
