# Calls that only read carry no records, so only their form can be checked.
shared:
  - tools: ["find_user_id_*", list_all_product_types, think, transfer_to_human_agents]  # with their schemas alone

tools:
  get_user_details:
    rules:
      - id: user-id-form
        field: user_id
        require: matches(user_id, '.+_.+_[0-9]+')
        message: That is not a user id. Find the id by email, or by name and zip code.
    examples:
      - {arguments: {user_id: ada@shop.example}, expect: reject, rule: user-id-form}

  get_order_details:
    rules:
      - id: order-id-form
        field: order_id
        require: matches(order_id, '#W[0-9]{7}')
        message: An order id is '#W' and seven digits. get_user_details lists the customer's orders.
    examples:
      - {arguments: {order_id: "#W0000001"}, expect: pass}
      - {arguments: {order_id: W0000001}, expect: reject, rule: order-id-form}

  get_product_details:
    rules:
      - id: product-id-form
        field: product_id
        require: matches(product_id, '[0-9]{10}')
        message: A product id is ten digits. list_all_product_types gives them.
    examples:
      - {arguments: {product_id: kettle}, expect: reject, rule: product-id-form}

  calculate:
    rules:
      - id: plain-arithmetic
        field: expression
        require: matches(expression, '[0-9+*/(). -]+')
        message: Use only numbers, spaces, parentheses and + - * /.
    examples:
      - {arguments: {expression: "round(1.005, 2)"}, expect: reject, rule: plain-arithmetic}
