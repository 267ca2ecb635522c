# Each block may use the names of those above it. A missing record is reported by one rule; the rest pass over it.
shared:
  - tools: ["*_pending_order*", "*_delivered_order_items", modify_user_address]
    rules:
      - id: authenticated
        require: has(context.session_user_id)
        otherwise: warn
        message: Identify the customer first, by email or by name and zip code.

  - tools: ["*_pending_order*", "*_delivered_order_items"]
    let:
      order: get(context, 'order')
      found: order != null and has(context.user)
      wallet: context.user.payment_methods
      first_payment: order.payment_history[0]
    rules:
      - id: order-exists
        field: order_id
        require: found
        message: There is no order {order_id}. get_user_details lists the customer's orders; keep the leading '#'.
      - id: own-order
        field: order_id
        when: found and has(context.session_user_id)
        require: order.user_id == context.session_user_id
        message: Order {order_id} is not this customer's. You can help only one customer in a conversation.

  - tools: [cancel_pending_order, modify_pending_order_items]
    rules:
      - id: order-pending
        field: order_id
        when: found
        require: order.status == 'pending'
        message: &not-pending >-
          Order {order_id} is '{order.status}', so it can no longer be changed or cancelled.
          {'Offer a return or an exchange.' if order.status == 'delivered' else 'Tell the customer.'}

  # Both policies close an order once its items are modified, but the tau2 backend lets these two through.
  - tools: [modify_pending_order_address, modify_pending_order_payment]
    let:
      tolerated: context.policy == 'tau2' and startswith(order.status, 'pending')
    rules:
      - id: order-pending
        field: order_id
        when: found
        require: order.status == 'pending' or tolerated
        message: *not-pending
      - id: items-already-modified
        field: order_id
        when: found and tolerated
        require: order.status == 'pending'
        otherwise: warn
        message: The policy allows no more changes to an order once its items are modified.

  - tools: ["*_delivered_order_items"]
    rules:
      - id: order-delivered
        field: order_id
        when: found
        require: order.status == 'delivered'
        message: >-
          Order {order_id} is '{order.status}'. Only a delivered order can be returned or exchanged, and only once.
          {'Use modify_pending_order_items or cancel_pending_order.' if order.status == 'pending'
          else 'Tell the customer.'}

  - tools: ["*_order_items", modify_pending_order_payment]
    rules:
      - id: payment-in-profile
        field: payment_method_id
        when: found
        require: has(wallet[payment_method_id])
        message: "{payment_method_id} is not in the customer's profile. Use one of: {sorted(wallet)}."

  - tools: ["*_order_items"]
    let:
      ordered: "[line.item_id for line in order.items]"
      not_ordered: "[id for id in unique(item_ids) if count(item_ids, id) > count(ordered, id)]"
    rules:
      - id: items-in-order
        field: item_ids
        when: found
        require: not_ordered == []
        message: "Not in the order, or not that many times: {not_ordered}. Its item ids are: {ordered}."
      - id: some-items
        field: item_ids
        require: item_ids != []
        otherwise: warn
        message: No items are listed, and this can be done only once for an order.

  - tools: [modify_pending_order_items, exchange_delivered_order_items]
    let:
      stock: get(context, 'new_items', values.no_records)
      paired: len(item_ids) == len(new_item_ids)
      # Each swap is the order's line, and the id that replaces it.
      swaps: >-
        [[[line for line in order.items if line.item_id == old][0], new]
         for old, new in zip(item_ids, new_item_ids) if old in ordered] if found and paired else []
      unchanged: "[new for line, new in swaps if new == line.item_id]"
      other_products: "[new for line, new in swaps if not has(stock[new]) or stock[new].product_id != line.product_id]"
      sold_out: "[new for line, new in swaps if new not in other_products and not stock[new].available]"
      due: sum(stock[new].price - line.price for line, new in swaps)
    rules:
      - id: items-paired
        field: new_item_ids
        require: paired
        message: >-
          There are {len(item_ids)} item_ids but {len(new_item_ids)} new_item_ids. List only the items that change,
          each with its replacement in the same position.
      - id: new-item-differs
        field: new_item_ids
        require: unchanged == []
        message: "An item cannot replace itself: {unchanged}. Pick another option, or leave it out of both lists."
      - id: new-item-same-product
        field: new_item_ids
        require: other_products == []
        message: >-
          Not a variant of the product that it replaces: {other_products}. Take item ids from get_product_details
          for {unique([line.product_id for line, new in swaps if new in other_products])}, in the order of item_ids.
      - id: new-item-available
        field: new_item_ids
        require: sold_out == []
        message: "Out of stock: {sold_out}. Offer a variant that get_product_details shows as available."
      - id: payment-balance
        field: payment_method_id
        when: found and other_products == [] and has(wallet[payment_method_id].balance)
        require: round(due, 2) <= wallet[payment_method_id].balance
        message: >-
          The difference is ${due}, but {payment_method_id} holds only ${wallet[payment_method_id].balance}.
          Ask for another payment method.
