# The retail policy, judged on what the agent has read. Each block may use the names of those above it.
settings:
  error_pattern: ^Error
  context:
    properties:
      policy: {enum: [tau1, tau2], default: tau2}

shared:
  - tools: ["find_user_id_*", "get_*", list_all_product_types, calculate, think, transfer_to_human_agents]

  - tools: ["*_pending_order*", "*_delivered_order_items", modify_user_address]
    let:
      customers: "[call.result for call in calls('find_user_id_*')]"

  - tools: [modify_user_address]
    rules:
      - {id: user-known, field: user_id, seen: [user, results]}
      - id: own-account
        field: user_id
        require: customers == [] or user_id in customers
        message: Act only for the customer who was identified, {customers[0]}.

  - tools: ["*_pending_order*", "*_delivered_order_items"]
    let:
      order: latest('*_order*', 'order_id', order_id)
      first_payment: order.payment_history[0]
      profile: get([call.result for call in calls(['get_user_details', 'modify_user_address'])], -1)
    rules:
      - id: order-read
        field: order_id
        require: order != null
        message: Read order {order_id} with get_order_details first. Its id starts with '#W'.
      - id: own-order
        field: order_id
        require: customers == [] or order.user_id in customers
        message: Order {order_id} is not this customer's. You can help only one customer in a conversation.

  - tools: [cancel_pending_order, modify_pending_order_items]
    rules:
      - id: order-pending
        field: order_id
        require: order.status == 'pending'
        message: &closed Order {order_id} is '{order.status}'. Only a pending order can be changed or cancelled.

  # In tau2, the address and the payment can still change after the items have.
  - tools: [modify_pending_order_address, modify_pending_order_payment]
    rules:
      - id: order-pending
        field: order_id
        require: order.status == 'pending' or (context.policy == 'tau2' and startswith(order.status, 'pending'))
        message: *closed

  - tools: ["*_delivered_order_items"]
    rules:
      - id: order-delivered
        field: order_id
        require: order.status == 'delivered'
        message: Order {order_id} is '{order.status}'. Only a delivered order can be returned or exchanged, once.

  - tools: ["*_order_items", modify_pending_order_payment]
    let:
      balance: get(get(get(profile, 'payment_methods'), payment_method_id), 'balance')
    rules:
      - id: payment-known
        field: payment_method_id
        seen: [user, get_user_details.payment_methods, get_order_details.payment_history.payment_method_id]
        message: "{payment_method_id} is not one of the customer's payment methods. get_user_details lists them."

  - tools: ["*_order_items"]
    let:
      ordered: "[line.item_id for line in order.items]"
    rules:
      - id: items-in-order
        field: item_ids
        require: all(count(item_ids, id) <= count(ordered, id) for id in item_ids)
        message: "List only items of the order, and none more often than it was ordered: {ordered}."

  - tools: [modify_pending_order_items, exchange_delivered_order_items]
    let:
      lines: "{line.item_id: line for line in order.items}"
      # Each swap is the order's line, and what the catalogue or another order says of its replacement, or null.
      swaps: >-
        [[lines[old], get(get(latest('get_product_details', 'product_id', lines[old].product_id), 'variants'), new,
                          latest('get_order_details', 'item_id', new))]
         for old, new in zip(item_ids, new_item_ids)]
      strangers: >-
        [line.product_id for line, variant in swaps
         if variant == null or get(variant, 'product_id', line.product_id) != line.product_id]
      sold_out: "[variant.item_id for line, variant in swaps if not get(variant, 'available', true)]"
      due: sum(variant.price - line.price for line, variant in swaps)
    rules:
      - id: items-paired
        field: new_item_ids
        require: len(item_ids) == len(new_item_ids)
        message: List only the items that change, each with its replacement in the same position.
      - id: new-item-differs
        field: new_item_ids
        require: all(old != new for old, new in zip(item_ids, new_item_ids))
        message: An item cannot replace itself. Pick another variant, or leave it out of both lists.
      - id: new-item-same-product
        field: new_item_ids
        require: strangers == []
        message: >-
          Take each new item from the variants that get_product_details shows for the product that it replaces:
          {strangers}.
      - id: new-item-available
        field: new_item_ids
        require: sold_out == []
        message: "Out of stock: {sold_out}."
      - id: payment-balance
        field: payment_method_id
        require: balance == null or round(due, 2) <= balance
        message: The difference is ${due}, but that gift card holds ${balance}. Ask for another payment method.

tools:
  modify_pending_order_payment:
    rules:
      - id: payment-changed-once
        require: len(order.payment_history) == 1
        message: Tell the customer that this order's payment cannot be changed again.
      - id: payment-differs
        field: payment_method_id
        require: payment_method_id != first_payment.payment_method_id
        message: The order is already paid with {payment_method_id}. Ask for a different method.
      - id: payment-balance
        field: payment_method_id
        require: balance == null or first_payment.amount <= balance
        message: The order costs ${first_payment.amount}, but that gift card holds ${balance}.
    examples:
      - arguments: &pay {order_id: "#W1", payment_method_id: paypal_1}
        history:
          - &found {tool: find_user_id_by_email, arguments: {email: ada@shop.example}, result: ada_1}
          - &profile
            tool: get_user_details
            arguments: {user_id: ada_1}
            result: {payment_methods: {credit_card_1: {}, paypal_1: {}, gift_card_1: {balance: 2}}}
          - &pending
            tool: get_order_details
            arguments: {order_id: "#W1"}
            result: &order
              order_id: "#W1"
              user_id: ada_1
              status: pending
              items: [{item_id: red, product_id: mug, price: 10}]
              payment_history: [{amount: 10, payment_method_id: credit_card_1}]
        expect: pass
      - {arguments: *pay, history: [*found, *profile], expect: reject, rule: order-read}
      - {arguments: *pay, history: [*found, *pending], expect: reject, rule: payment-known}
      - {arguments: *pay, history: [{<<: *found, result: bo_2}, *profile, *pending], expect: reject, rule: own-order}
      - arguments: *pay
        history: [*profile, *pending, {tool: cancel_pending_order, result: {<<: *order, status: cancelled}}]
        expect: reject
        rule: order-pending
      - arguments: {<<: *pay, payment_method_id: gift_card_1}
        history: [*profile, *pending]
        expect: reject
        rule: payment-balance

  return_delivered_order_items:
    rules:
      - id: refund-destination
        field: payment_method_id
        require: payment_method_id == first_payment.payment_method_id or startswith(payment_method_id, 'gift_card')
        message: A refund goes to the original payment method, {first_payment.payment_method_id}, or a gift card.
    examples:
      - arguments: &return {order_id: "#W1", item_ids: [red], payment_method_id: gift_card_1}
        history: &delivered
          - *profile
          - {<<: *pending, result: {<<: *order, status: delivered}}
          - tool: get_product_details
            arguments: {product_id: mug}
            result:
              product_id: mug
              variants:
                blue: {item_id: blue, available: true, price: 12}
                big: {item_id: big, available: true, price: 14}
                gold: {item_id: gold, available: false, price: 11}
        expect: pass
      - {arguments: *return, history: [*profile, *pending], expect: reject, rule: order-delivered}
      - {arguments: {<<: *return, item_ids: [red, red]}, history: *delivered, expect: reject, rule: items-in-order}
      - arguments: {<<: *return, payment_method_id: paypal_1}
        history: *delivered
        expect: reject
        rule: refund-destination

  exchange_delivered_order_items:
    examples:
      - {arguments: {<<: *return, new_item_ids: [blue]}, history: *delivered, expect: pass}
      - {arguments: {<<: *return, new_item_ids: []}, history: *delivered, expect: reject, rule: items-paired}
      - {arguments: {<<: *return, new_item_ids: [hat]}, history: *delivered, expect: reject, rule: new-item-same-product}
      - {arguments: {<<: *return, new_item_ids: [gold]}, history: *delivered, expect: reject, rule: new-item-available}
      - {arguments: {<<: *return, new_item_ids: [big]}, history: *delivered, expect: reject, rule: payment-balance}
