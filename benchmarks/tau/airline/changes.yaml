tools:
  update_reservation_flights:
    let:
      party: len(reservation.passengers)
      same_flights: sorted(legs) == sorted(held_legs)
      # A flight that is kept in the same cabin keeps its seats and its old fare.
      kept: held_legs if cabin == reservation.cabin else []
      bought: "[leg for leg in legs if leg not in kept]"
      no_such: "[leg for leg in bought if leg in unknown_legs]"
      too_late: "[leg for leg in bought if leg in closed_legs]"
      full_legs: "[leg for leg in bought if leg in open_legs and timetable[leg].available_seats[cabin] < party]"
      new_fares: sum(timetable[leg].prices[cabin] for leg in bought)
      refunded_fares: >-
        sum(f.price for leg, f in zip(held_legs, reservation.flights) if leg not in kept or leg not in legs)
      due: (new_fares - refunded_fares) * party
      last_stop: reservation.origin if reservation.flight_type == 'round_trip' else reservation.destination
    rules:
      - id: flights-exist
        field: flights
        when: found
        require: no_such == []
        message: "No such flight on that date: {no_such}. Use a number and date from a flight search."
      - id: flights-available
        field: flights
        when: found
        require: too_late == []
        message: >-
          No longer open for booking: {too_late}. Search for another flight. A flight that is already in the
          reservation can be kept only in {reservation.cabin}.
      - id: enough-seats
        field: flights
        when: found
        require: full_legs == []
        message: Fewer than {party} {cabin} seats are left on {full_legs}. Offer another flight or cabin.
      - id: basic-economy-flights-fixed
        field: flights
        when: found and held_cabin == 'basic_economy'
        require: same_flights
        message: The flights of a basic economy reservation cannot change. Only its cabin can, on {held_legs}.
      - id: same-route
        field: flights
        when: found and not same_flights and unknown_legs == []
        require: >-
          len(legs) > 0 and starts[0] == reservation.origin and reservation.destination in ends
          and ends[-1] == last_stop
        message: >-
          The trip must stay a {reservation.flight_type} from {reservation.origin} to {reservation.destination},
          at those same airports. List every flight of the whole trip in order, kept ones too.
      - id: cabin-fixed-once-flown
        field: cabin
        when: found and context.policy == 'tau2' and partly_flown
        require: cabin == held_cabin
        message: Part of this trip has been flown, so the cabin must stay {held_cabin}.
      - id: payment-balance
        field: payment_id
        when: found and source == 'gift_card' and no_such + too_late == []
        require: due <= wallet[payment_id].amount
        message: >-
          The change costs ${due}, but {payment_id} holds only ${wallet[payment_id].amount}.
          Ask which other card to use: {[id for id in cards if id != payment_id]}.
    examples:
      - arguments: &change
          reservation_id: TRIP01
          cabin: economy
          flights: [{flight_number: ZZ1, date: "2030-06-04"}]
          payment_id: card
        context: &records
          session_user_id: ada_quill_1
          user:
            membership: silver
            payment_methods:
              card: {source: credit_card}
              gift: {source: gift_card, amount: 20}
              voucher: {source: certificate, amount: 500}
          reservation:
            user_id: ada_quill_1
            origin: AAA
            destination: BBB
            flight_type: one_way
            cabin: economy
            flights: [{flight_number: ZZ1, date: "2030-06-03", price: 70}]
            passengers: [{first_name: Ada}]
            total_baggages: 1
            nonfree_baggages: 0
          flights:
            ZZ1@2030-06-03: {origin: AAA, destination: BBB, status: flying}
            ZZ1@2030-06-04: &open
              origin: AAA
              destination: BBB
              status: available
              available_seats: {economy: 2, business: 1}
              prices: {economy: 100, business: 300}
            ZZ2@2030-06-04: {<<: *open, destination: CCC}
        expect: pass
      - arguments: {<<: *change, flights: [{flight_number: ZZ1, date: "2030-06-03"}], payment_id: gift}
        context: *records
        expect: pass
      - {arguments: *change, context: {}, expect: reject, rule: reservation-exists}
      - arguments: *change
        context: {<<: *records, session_user_id: bo_reed_2}
        expect: reject
        rule: own-reservation
      - arguments: *change
        context: {<<: *records, effective_cabin: basic_economy}
        expect: reject
        rule: basic-economy-flights-fixed
      - {arguments: {<<: *change, cabin: business}, context: *records, expect: reject, rule: cabin-fixed-once-flown}
      - {arguments: {<<: *change, cabin: business}, context: {<<: *records, policy: tau1}, expect: pass}
      - arguments: {<<: *change, flights: [{flight_number: ZZ2, date: "2030-06-04"}]}
        context: *records
        expect: reject
        rule: same-route
      - {arguments: {<<: *change, payment_id: gift}, context: *records, expect: reject, rule: payment-balance}
      - arguments: {<<: *change, payment_id: voucher}
        context: *records
        expect: reject
        rule: no-certificate-for-changes

  update_reservation_baggages:
    let:
      free_bags: values.free_bags[context.policy][user.membership][held_cabin] * len(reservation.passengers)
      paid_bags: max(0, total_baggages - free_bags)
      due: values.bag_price * max(0, nonfree_baggages - reservation.nonfree_baggages)
    rules:
      - id: bags-only-added
        field: total_baggages
        when: found
        require: total_baggages >= reservation.total_baggages
        message: Bags cannot be removed. Send the new total, which is at least {reservation.total_baggages}.
      - id: bag-allowance
        field: nonfree_baggages
        when: found
        require: nonfree_baggages == paid_bags
        message: This reservation has {free_bags} free bags, so with {total_baggages} in all, send {paid_bags}.
      - id: payment-balance
        field: payment_id
        when: found and source == 'gift_card'
        require: due <= wallet[payment_id].amount
        message: >-
          The bags cost ${due}, but {payment_id} holds only ${wallet[payment_id].amount}.
          Ask which other card to use: {[id for id in cards if id != payment_id]}.
    examples:
      - arguments: &bags {reservation_id: TRIP01, total_baggages: 3, nonfree_baggages: 1, payment_id: card}
        context: *records
        expect: pass
      - {arguments: {<<: *bags, nonfree_baggages: 3}, context: *records, expect: reject, rule: bag-allowance}
      - arguments: {<<: *bags, total_baggages: 0, nonfree_baggages: 0}
        context: *records
        expect: reject
        rule: bags-only-added
      - {arguments: {<<: *bags, payment_id: gift}, context: *records, expect: reject, rule: payment-balance}

  update_reservation_passengers:
    rules:
      - id: same-passenger-count
        field: passengers
        when: found
        require: len(passengers) == len(reservation.passengers)
        message: >-
          Nobody can change the number of passengers. List all {len(reservation.passengers)},
          those who stay the same too.
    examples:
      - arguments: {reservation_id: TRIP01, passengers: []}
        context: *records
        expect: reject
        rule: same-passenger-count
