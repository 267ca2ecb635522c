tools:
  book_reservation:
    let:
      party: len(passengers)
      free_bags: min(values.free_bags[user.membership][cabin], most_free_bags) * party
      paid_bags: max(0, total_baggages - free_bags)
      fares: sum(offers[leg].prices[cabin] for leg in legs) * party
      price: fares + values.bag_price * paid_bags + (values.insurance_price * party if insurance == 'yes' else 0)
      # A flight may also be one that the customer is already booked on. Its seats and fare are then not known.
      unknown: >-
        [f.flight_number for leg, f in zip(legs, flights)
         if leg not in offers and latest('*_reservation*', 'flight_number', f.flight_number) == null]
      wallet: user.payment_methods
      sources: "[wallet[id].source for id in unique([payment.payment_id for payment in payment_methods])]"
    rules:
      - id: passenger-limit
        field: passengers
        require: party <= values.most_passengers
        message: A reservation holds at most {values.most_passengers} passengers.
      - id: flights-offered
        field: flights
        require: unknown == []
        message: "No search for that day has offered {unknown}. Search first."
      - id: enough-seats
        field: flights
        require: all(offers[leg].available_seats[cabin] >= party for leg in legs if leg in offers)
        message: Fewer than {party} {cabin} seats are left on one of these flights. Offer another flight or cabin.
      - id: bag-allowance
        field: nonfree_baggages
        require: nonfree_baggages == paid_bags
        message: This booking has {free_bags} free bags, so with {total_baggages} in all, send {paid_bags}.
      - id: payment-in-profile
        field: payment_methods.*.payment_id
        require: item.payment_id in wallet
        message: "{item.payment_id} is not in the customer's profile. Use one of: {sorted(wallet)}."
      - id: payment-balance
        field: payment_methods.*.amount
        require: item.amount <= get(wallet[item.payment_id], 'amount', item.amount)
        message: "{item.payment_id} holds only ${wallet[item.payment_id].amount}. Pay the rest another way."
      - id: certificate-used-once
        field: payment_methods.*.payment_id
        when: startswith(item.payment_id, 'certificate')
        require: >-
          all(earlier.payment_id != item.payment_id
              for call in calls('book_reservation') for earlier in call.arguments.payment_methods)
        message: "{item.payment_id} has been spent. What is left of a certificate is not refunded."
      - id: payment-mix
        field: payment_methods
        require: all(count(sources, kind) <= values.most_per_booking[kind] for kind in values.most_per_booking)
        message: One booking takes at most this many of each kind, {values.most_per_booking}.
      - id: payments-add-up
        field: payment_methods
        when: all(leg in offers for leg in legs)
        require: sum(payment.amount for payment in payment_methods) == price
        message: The payments must add up to ${price}, which is ${fares} in fares with the bags and the insurance.
    examples:
      - arguments: &booking
          user_id: ada_1
          origin: AAA
          destination: BBB
          flight_type: one_way
          cabin: economy
          flights: [{flight_number: ZZ1, date: "2030-06-03"}]
          passengers: [&ada {first_name: Ada, last_name: Quill, dob: "1990-01-01"}]
          payment_methods: [{payment_id: certificate_1, amount: 150}]
          total_baggages: 2
          nonfree_baggages: 1
          insurance: "no"
        history: &read
          - &profile
            tool: get_user_details
            arguments: {user_id: ada_1}
            result: {membership: regular, payment_methods: {certificate_1: {source: certificate, amount: 150}}}
          - &search
            tool: search_direct_flight
            arguments: {origin: AAA, destination: BBB, date: "2030-06-03"}
            result: [{flight_number: ZZ1, available_seats: {economy: 1}, prices: {economy: 100}}]
        expect: pass
      - {arguments: *booking, history: [*search], expect: reject, rule: profile-read}
      - {arguments: *booking, history: [*profile], expect: reject, rule: flights-offered}
      - {arguments: {<<: *booking, passengers: [*ada, *ada]}, history: *read, expect: reject, rule: enough-seats}
      - {arguments: {<<: *booking, nonfree_baggages: 2}, history: *read, expect: reject, rule: bag-allowance}
      - {arguments: {<<: *booking, insurance: "yes"}, history: *read, expect: reject, rule: payments-add-up}
      - arguments: *booking
        history: [*profile, *search, {tool: book_reservation, arguments: *booking, result: {reservation_id: NEW001}}]
        expect: reject
        rule: certificate-used-once
