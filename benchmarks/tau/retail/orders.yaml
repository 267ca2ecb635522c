tools:
  modify_pending_order_items:  # its rules are all shared
    examples:
      - arguments: &swap {order_id: "#W0000001", item_ids: [red-mug], new_item_ids: [big-mug], payment_method_id: card}
        context: &records
          session_user_id: ada_quill_1
          user:
            payment_methods:
              card: {source: credit_card}
              paypal: {source: paypal}
              gift: {source: gift_card, balance: 0.2}
          order: &order
            user_id: ada_quill_1
            status: pending
            items: [{item_id: red-mug, product_id: mug, price: 10.1}]
            payment_history: [&paid {transaction_type: payment, amount: 10.1, payment_method_id: card}]
          new_items:
            red-mug: {product_id: mug, available: true, price: 10.1}
            blue-mug: {product_id: mug, available: true, price: 10.3}
            big-mug: {product_id: mug, available: true, price: 14}
            gold-mug: {product_id: mug, available: false, price: 90}
            hat: {product_id: hat, available: true, price: 5}
        expect: pass
      - {arguments: {<<: *swap, new_item_ids: [blue-mug], payment_method_id: gift}, context: *records, expect: pass}
      - {arguments: {<<: *swap, payment_method_id: gift}, context: *records, expect: reject, rule: payment-balance}
      - {arguments: {<<: *swap, payment_method_id: visa}, context: *records, expect: reject, rule: payment-in-profile}
      - {arguments: {<<: *swap, new_item_ids: []}, context: *records, expect: reject, rule: items-paired}
      - {arguments: {<<: *swap, new_item_ids: [red-mug]}, context: *records, expect: reject, rule: new-item-differs}
      - {arguments: {<<: *swap, new_item_ids: [hat]}, context: *records, expect: reject, rule: new-item-same-product}
      - {arguments: {<<: *swap, new_item_ids: [gold-mug]}, context: *records, expect: reject, rule: new-item-available}
      - {arguments: *swap, context: {}, expect: reject, rule: order-exists}
      - {arguments: *swap, context: {<<: *records, session_user_id: bo_reed_2}, expect: reject, rule: own-order}
      - arguments: *swap
        context: &delivered {<<: *records, order: {<<: *order, status: delivered}}
        expect: reject
        rule: order-pending

  modify_pending_order_payment:
    rules:
      - id: single-payment
        when: found
        require: "[entry.transaction_type for entry in order.payment_history] == ['payment']"
        message: Tell the customer that this order's payment was already changed, and cannot be changed again.
      - id: payment-differs
        field: payment_method_id
        when: found and has(order.payment_history[0])
        require: payment_method_id != first_payment.payment_method_id
        message: The order is already paid with {payment_method_id}. Ask for a different method.
      - id: payment-balance
        field: payment_method_id
        when: found and has(order.payment_history[0]) and has(wallet[payment_method_id].balance)
        require: first_payment.amount <= wallet[payment_method_id].balance
        message: >-
          The order costs ${first_payment.amount}, but {payment_method_id} holds only
          ${wallet[payment_method_id].balance}. Ask for another payment method.
    examples:
      - {arguments: &pay {order_id: "#W0000001", payment_method_id: paypal}, context: *records, expect: pass}
      - {arguments: {<<: *pay, payment_method_id: card}, context: *records, expect: reject, rule: payment-differs}
      - {arguments: {<<: *pay, payment_method_id: gift}, context: *records, expect: reject, rule: payment-balance}
      - arguments: *pay
        context: {<<: *records, order: {<<: *order, payment_history: [*paid, *paid]}}
        expect: reject
        rule: single-payment
      - arguments: *pay
        context: &modified {<<: *records, order: {<<: *order, status: pending (item modified)}}
        expect: warn
        rule: items-already-modified
      - {arguments: *pay, context: {<<: *modified, policy: tau1}, expect: reject, rule: order-pending}

  return_delivered_order_items:
    let:
      refundable_to: >-
        [id for id in wallet if wallet[id].source == 'gift_card' or id == first_payment.payment_method_id]
    rules:
      - id: refund-destination
        field: payment_method_id
        when: found and has(order.payment_history[0]) and has(wallet[payment_method_id])
        require: payment_method_id in refundable_to
        message: "A refund goes to the original payment method or a gift card. Use one of: {refundable_to}."
    examples:
      - arguments: &return {order_id: "#W0000001", item_ids: [red-mug], payment_method_id: gift}
        context: *delivered
        expect: pass
      - {arguments: *return, context: *records, expect: reject, rule: order-delivered}
      - arguments: {<<: *return, item_ids: [red-mug, red-mug]}
        context: *delivered
        expect: reject
        rule: items-in-order
      - arguments: {<<: *return, payment_method_id: paypal}
        context: *delivered
        expect: reject
        rule: refund-destination

  modify_user_address:
    rules:
      - id: user-exists
        field: user_id
        require: has(context.user)
        message: There is no user {user_id}. Find the id by email, or by name and zip code.
      - id: own-account
        field: user_id
        when: has(context.user) and has(context.session_user_id)
        require: user_id == context.session_user_id
        message: Act only for the customer in this conversation, {context.session_user_id}.
    examples:
      - arguments: {user_id: bo_reed_2, address1: 1 Elm St, address2: "", city: Erie, state: PA, country: USA, zip: "1"}
        context: *records
        expect: reject
        rule: own-account
