# Calls that only read carry no records, so only their form can be checked.
shared:
  - tools: [list_all_airports, think, transfer_to_human_agents]  # callable, with their schemas alone

  - tools: ["search_*_flight"]
    rules:
      - id: airport-codes
        require: matches(origin, '[A-Z]{3}') and matches(destination, '[A-Z]{3}')
        otherwise: warn
        message: A search finds nothing without three-letter airport codes. list_all_airports gives them.
      - id: search-date
        field: date
        date: {earliest: today}
        otherwise: warn
        message: Only flights from today, {today}, can be booked. Write the date in that form.

tools:
  get_user_details:
    rules:
      - id: user-id-form
        field: user_id
        require: matches(user_id, '.+_.+_[0-9]+')
        message: A user id has the form first_last_1234. Ask the customer for theirs.
    examples:
      - {arguments: {user_id: Ada Quill}, expect: reject, rule: user-id-form}

  get_reservation_details:
    rules:
      - id: reservation-id-form
        field: reservation_id
        require: matches(reservation_id, '[A-Z0-9]{6}')
        message: A reservation id is six capitals or digits. get_user_details lists the customer's reservations.
    examples:
      - {arguments: {reservation_id: last_trip}, expect: reject, rule: reservation-id-form}

  calculate:
    rules:
      - id: plain-arithmetic
        field: expression
        require: matches(expression, '[0-9+*/(). -]+')
        message: Use only numbers, spaces, parentheses and + - * /.
    examples:
      - {arguments: {expression: (120 - 80) * 2}, expect: pass}
      - {arguments: {expression: $120 - $80}, expect: reject, rule: plain-arithmetic}
