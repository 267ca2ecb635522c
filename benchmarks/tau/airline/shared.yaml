# Each block may use the names of those above it. A missing record is reported by one rule; the rest pass over it.
shared:
  - tools: [book_reservation, "update_reservation_*", cancel_reservation, send_certificate]
    let:
      user: get(context, 'user')
      wallet: get(user, 'payment_methods', values.no_records)
      timetable: get(context, 'flights', values.no_records)

  - tools: [book_reservation, send_certificate]
    rules:
      - id: user-exists
        field: user_id
        require: user != null
        message: There is no user {user_id}. Ask the customer for their user id.
      - id: own-account
        field: user_id
        when: user != null and has(context.session_user_id)
        require: user_id == context.session_user_id
        message: Act only for the customer in this conversation, {context.session_user_id}.

  - tools: ["update_reservation_*", cancel_reservation]
    let:
      reservation: get(context, 'reservation')
      found: reservation != null and user != null
      held_cabin: get(context, 'effective_cabin', reservation.cabin)
      held_legs: "[f.flight_number + '@' + f.date for f in reservation.flights]"
      held_statuses: "[timetable[leg].status for leg in held_legs if has(timetable[leg])]"
      partly_flown: any(status in values.flown for status in held_statuses)
    rules:
      - id: reservation-exists
        field: reservation_id
        require: found
        message: There is no reservation {reservation_id}. get_user_details lists the customer's reservations.
      - id: own-reservation
        field: reservation_id
        when: found and has(context.session_user_id)
        require: reservation.user_id == context.session_user_id
        message: Reservation {reservation_id} is not this customer's. get_user_details lists their reservations.
      - id: already-cancelled
        when: found
        require: get(reservation, 'status') != 'cancelled'
        otherwise: warn
        message: Reservation {reservation_id} was already cancelled.

  - tools: [update_reservation_flights, update_reservation_baggages]
    let:
      source: wallet[payment_id].source if has(wallet[payment_id]) else null
      cards: "[id for id in wallet if wallet[id].source != 'certificate']"
    rules:
      - id: payment-in-profile
        field: payment_id
        when: found
        require: source != null
        message: "{payment_id} is not in the customer's profile. Use one of: {cards}."
      - id: no-certificate-for-changes
        field: payment_id
        when: found
        require: source != 'certificate'
        message: "A certificate cannot pay for a change. Use one of: {cards}."

  - tools: [book_reservation, update_reservation_flights]
    let:
      legs: "[f.flight_number + '@' + f.date for f in flights]"
      unknown_legs: "[leg for leg in legs if not has(timetable[leg])]"
      open_legs: "[leg for leg in legs if has(timetable[leg]) and timetable[leg].status == 'available']"
      closed_legs: "[leg for leg in legs if has(timetable[leg]) and leg not in open_legs]"
      starts: "[timetable[leg].origin for leg in legs]"
      ends: "[timetable[leg].destination for leg in legs]"
    rules:
      - id: flights-connect
        field: flights
        when: len(legs) > 0 and unknown_legs == []
        require: starts + [ends[-1]] == [starts[0]] + ends
        otherwise: warn
        message: These flights do not connect. They leave from {starts} and land at {ends}.
