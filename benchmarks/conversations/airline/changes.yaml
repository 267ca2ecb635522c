tools:
  update_reservation_flights:
    let:
      same_flights: sorted(legs) == sorted(held)
      stops: "[get(held, leg, get(offers, leg)) for leg in legs]"
      last_stop: reservation.origin if reservation.flight_type == 'round_trip' else reservation.destination
      # A flight that is kept in the same cabin keeps its seats and its old fare.
      bought: "[leg for leg in legs if leg not in held or cabin != reservation.cabin]"
      due: >-
        party * (sum(offers[leg].prices[cabin] if leg in bought else held[leg].price for leg in legs)
                 - sum(held[leg].price for leg in held))
    rules:
      - id: flights-offered
        field: flights
        require: null not in stops
        message: >-
          Neither the reservation nor a search has {[leg for leg in legs if leg not in held and leg not in offers]}.
          Search for that day first.
      - id: basic-economy-flights-fixed
        field: flights
        when: held_cabin == 'basic_economy'
        require: same_flights
        message: The flights of a basic economy reservation cannot change. Only its cabin can.
      - id: same-route
        field: flights
        when: not same_flights
        require: >-
          len(stops) > 0 and stops[0].origin == reservation.origin and stops[-1].destination == last_stop
          and reservation.destination in [stop.destination for stop in stops]
        message: >-
          The trip must stay a {reservation.flight_type} from {reservation.origin} to {reservation.destination}.
          List every flight of the whole trip in order, kept ones too.
      - id: cabin-fixed-once-flown
        field: cabin
        when: partly_flown
        require: cabin == held_cabin
        message: Part of this trip has been flown, so the cabin must stay {held_cabin}.
      - id: enough-seats
        field: flights
        require: all(offers[leg].available_seats[cabin] >= party for leg in bought if leg in offers)
        message: Fewer than {party} {cabin} seats are left on one of these flights. Offer another flight or cabin.
      - id: payment-balance
        field: payment_id
        when: balance != null and all(leg in offers for leg in bought)
        require: due <= balance
        message: The change costs ${due}, but {payment_id} holds only ${balance}. Ask for another card.
    examples:
      - arguments: &change
          reservation_id: TRIP01
          cabin: economy
          flights: [{flight_number: ZZ1, date: "2030-06-04"}]
          payment_id: credit_card_1
        history: &read
          - &profile
            tool: get_user_details
            arguments: {user_id: ada_1}
            result: {membership: silver, payment_methods: {credit_card_1: {}, gift_card_1: {amount: 20}}}
          - &reservation
            tool: get_reservation_details
            arguments: {reservation_id: TRIP01}
            result: &trip
              reservation_id: TRIP01
              user_id: ada_1
              origin: AAA
              destination: BBB
              flight_type: one_way
              cabin: economy
              flights: [{flight_number: ZZ1, date: "2030-06-03", price: 70}]
              passengers: [{first_name: Ada}]
              total_baggages: 1
              nonfree_baggages: 0
          - &search
            tool: search_direct_flight
            arguments: {origin: AAA, destination: BBB, date: "2030-06-04"}
            result:
              - {flight_number: ZZ1, origin: AAA, destination: BBB, available_seats: {economy: 1}, prices: {economy: 100}}
        now: 2030-06-01
        expect: pass
      - {arguments: *change, history: [*profile, *search], expect: reject, rule: reservation-read}
      - {arguments: *change, history: [*profile, *reservation], expect: reject, rule: flights-offered}
      - arguments: *change
        history: [*profile, *search, {<<: *reservation, result: {<<: *trip, cabin: basic_economy}}]
        expect: reject
        rule: basic-economy-flights-fixed
      - {arguments: {<<: *change, payment_id: visa}, history: *read, expect: reject, rule: payment-known}
      - {arguments: {<<: *change, payment_id: gift_card_1}, history: *read, expect: reject, rule: payment-balance}

  update_reservation_baggages:
    let:
      # Until the profile has been read, the customer may have any membership.
      paid_bags: >-
        unique([max(0, total_baggages - party * min(values.free_bags[level][held_cabin], most_free_bags))
                for level in values.free_bags if user == null or level == user.membership])
      due: values.bag_price * max(0, nonfree_baggages - reservation.nonfree_baggages)
    rules:
      - id: bags-only-added
        field: total_baggages
        require: total_baggages >= reservation.total_baggages
        message: Bags cannot be removed. Send the new total, which is at least {reservation.total_baggages}.
      - id: bag-allowance
        field: nonfree_baggages
        require: nonfree_baggages in paid_bags
        message: Of {total_baggages} bags, the customer's membership leaves {paid_bags} to be paid for.
      - id: payment-balance
        field: payment_id
        require: balance == null or due <= balance
        message: The bags cost ${due}, but {payment_id} holds only ${balance}. Ask for another card.
    examples:
      - arguments: &bags {reservation_id: TRIP01, total_baggages: 3, nonfree_baggages: 1, payment_id: credit_card_1}
        history: *read
        expect: pass
      - {arguments: {<<: *bags, nonfree_baggages: 2}, history: *read, expect: reject, rule: bag-allowance}

  update_reservation_passengers:
    rules:
      - id: same-passenger-count
        field: passengers
        require: len(passengers) == party
        message: Nobody can change the number of passengers. List all {party}, those who stay the same too.
    examples:
      - {arguments: {reservation_id: TRIP01, passengers: []}, history: *read, expect: reject, rule: same-passenger-count}
