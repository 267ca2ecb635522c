# The airline policy, judged on what the agent has read. Each block may use the names of those above it.
settings:
  timezone: America/New_York
  error_pattern: ^Error
  context:
    properties:
      policy: {enum: [tau1, tau2], default: tau2}

values:
  most_passengers: 5
  most_per_booking: {certificate: 1, credit_card: 1, gift_card: 3}
  insurance_price: 30
  bag_price: 50
  free_bags:  # for each passenger
    regular: {basic_economy: 0, economy: 1, business: 2}
    silver: {basic_economy: 1, economy: 2, business: 3}
    gold: {basic_economy: 2, economy: 3, business: 4}
  most_free_bags: {tau1: 3, tau2: 4}
  free_cancellation_hours: 24
  compensation: {cancelled: 100, delayed: 50}  # for each passenger

shared:
  - tools: ["get_*", "search_*", list_all_airports, calculate, think, transfer_to_human_agents]

  - tools: [book_reservation, "update_reservation_*", cancel_reservation, send_certificate]
    let:
      most_free_bags: values.most_free_bags[context.policy]
      profiles: "{call.arguments.user_id: call.result for call in calls('get_user_details')}"
      # A flight on a day is called a leg, and is written HAT001@2024-05-16.
      # Only some agents have get_flight_status, and naming a tool that is not defined is a mistake, hence 'get_*'.
      statuses: >-
        {call.arguments.flight_number + '@' + call.arguments.date: call.result
         for call in calls('get_*') if call.tool == 'get_flight_status'}

  - tools: [book_reservation, send_certificate]
    let:
      user: get(profiles, user_id)
    rules:
      - id: profile-read
        field: user_id
        require: user != null
        message: Read the profile of {user_id} with get_user_details first.

  - tools: ["update_reservation_*", cancel_reservation]
    let:
      reservation: latest('*_reservation*', 'reservation_id', reservation_id)
      user: get(profiles, reservation.user_id)
      party: len(reservation.passengers)
      held: "{f.flight_number + '@' + f.date: f for f in reservation.flights}"
      # A reply to a change of cabin may still show the old one, so the last change that worked decides.
      held_cabin: >-
        get([call.arguments.cabin for call in calls('update_reservation_flights')
             if call.arguments.reservation_id == reservation_id], -1, reservation.cabin)
      partly_flown: >-
        any(get(statuses, leg, 'landed' if date(held[leg].date) < today else '') in ['flying', 'landed']
            for leg in held)
    rules:
      - id: reservation-read
        field: reservation_id
        require: reservation != null
        message: Read reservation {reservation_id} with get_reservation_details first.

  - tools: [update_reservation_flights, update_reservation_baggages]
    let:
      balance: get(get(get(user, 'payment_methods'), payment_id), 'amount')
    rules:
      - id: payment-known
        field: payment_id
        seen: [user, get_user_details.payment_methods, get_reservation_details.payment_history.payment_id]
        message: "{payment_id} is not one of the customer's payment methods. get_user_details lists them."
      - id: payment-in-profile
        field: payment_id
        require: user == null or payment_id in user.payment_methods
        message: "{payment_id} is not in the customer's profile. Use one of: {sorted(user.payment_methods)}."
      - id: no-certificate-for-changes
        field: payment_id
        require: not startswith(payment_id, 'certificate')
        message: A certificate cannot pay for a change. Ask for a credit card or a gift card.

  - tools: [book_reservation, update_reservation_flights]
    let:
      legs: "[f.flight_number + '@' + f.date for f in flights]"
      offers: >-
        {f.flight_number + '@' + get(f, 'date', call.arguments.date): f
         for call in calls('search_*') for found in call.result
         for f in (found if call.tool == 'search_onestop_flight' else [found])}
