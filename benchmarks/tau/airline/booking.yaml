tools:
  book_reservation:
    let:
      party: len(passengers)
      full_legs: "[leg for leg in open_legs if timetable[leg].available_seats[cabin] < party]"
      free_bags: values.free_bags[context.policy][user.membership][cabin] * party
      paid_bags: max(0, total_baggages - free_bags)
      fares: sum(timetable[leg].prices[cabin] for leg in legs) * party
      cover: values.insurance_price * party if insurance == 'yes' else 0
      price: fares + cover + values.bag_price * paid_bags
      paid: sum(payment.amount for payment in payment_methods)
      payment_ids: "[payment.payment_id for payment in payment_methods]"
      sources: "[wallet[id].source for id in unique(payment_ids) if has(wallet[id])]"
    rules:
      - id: passenger-limit
        field: passengers
        require: party <= values.most_passengers
        message: A reservation holds at most {values.most_passengers} passengers, not {party}.
      - id: flights-exist
        field: flights
        when: user != null
        require: unknown_legs == []
        message: "No such flight on that date: {unknown_legs}. Use a number and date from a flight search."
      - id: flights-available
        field: flights
        require: closed_legs == []
        message: "No longer open for booking: {closed_legs}. Search for another flight."
      - id: enough-seats
        field: flights
        require: full_legs == []
        message: Fewer than {party} {cabin} seats are left on {full_legs}. Offer another flight or cabin.
      - id: route-as-stated
        field: flights
        when: unknown_legs == []
        require: >-
          len(legs) > 0 and starts[0] == origin and destination in ends
          and ends[-1] == (origin if flight_type == 'round_trip' else destination)
        otherwise: warn
        message: These flights are not a {flight_type} from {origin} to {destination}.
      - id: bag-allowance
        field: nonfree_baggages
        when: user != null
        require: nonfree_baggages == paid_bags
        message: This booking has {free_bags} free bags, so with {total_baggages} in all, send {paid_bags}.
      - id: payment-in-profile
        field: payment_methods.*.payment_id
        when: user != null
        require: has(wallet[item.payment_id])
        message: "{item.payment_id} is not in the customer's profile. Use one of: {sorted(wallet)}."
      - id: payment-balance
        field: payment_methods.*.amount
        when: has(wallet[item.payment_id].amount)
        require: item.amount <= wallet[item.payment_id].amount
        message: "{item.payment_id} holds only ${wallet[item.payment_id].amount}. Pay the rest another way."
      - id: payment-mix
        field: payment_methods
        require: all(count(sources, kind) <= values.most_per_booking[kind] for kind in values.most_per_booking)
        message: One booking takes at most this many of each kind, {values.most_per_booking}.
      - id: payment-listed-once
        field: payment_methods
        require: len(unique(payment_ids)) == len(payment_ids)
        otherwise: warn
        message: A payment method is listed twice.
      - id: payments-add-up
        field: payment_methods
        when: user != null and open_legs == legs
        require: paid == price
        message: >-
          The payments add up to ${paid}, but the price is ${price}: ${fares} in fares, ${cover} for insurance
          and ${values.bag_price * paid_bags} for {paid_bags} paid bags.
    examples:
      - arguments: &booking
          user_id: ada_quill_1
          origin: AAA
          destination: BBB
          flight_type: one_way
          cabin: economy
          flights: [{flight_number: ZZ1, date: "2030-06-03"}]
          passengers: [&ada {first_name: Ada, last_name: Quill, dob: "1990-01-01"}]
          payment_methods: [{payment_id: card, amount: 180}]
          total_baggages: 2
          nonfree_baggages: 1
          insurance: "yes"
        context: &records
          session_user_id: ada_quill_1
          user:
            membership: regular
            payment_methods:
              card: {source: credit_card}
              spare: {source: credit_card}
              gift: {source: gift_card, amount: 20}
          flights:
            ZZ1@2030-06-03:
              {origin: AAA, destination: BBB, status: available, available_seats: {economy: 2}, prices: {economy: 100}}
            ZZ1@2030-06-01: {origin: AAA, destination: BBB, status: delayed}
        expect: pass
      - {arguments: *booking, context: {}, expect: reject, rule: user-exists}
      - {arguments: {<<: *booking, user_id: bo_reed_2}, context: *records, expect: reject, rule: own-account}
      - arguments: {<<: *booking, passengers: [*ada, *ada, *ada]}
        context: *records
        expect: reject
        rule: enough-seats
      - arguments: {<<: *booking, passengers: [*ada, *ada, *ada, *ada, *ada, *ada]}
        context: *records
        expect: reject
        rule: passenger-limit
      - arguments: {<<: *booking, flights: [{flight_number: ZZ9, date: "2030-06-03"}]}
        context: *records
        expect: reject
        rule: flights-exist
      - arguments: {<<: *booking, flights: [{flight_number: ZZ1, date: "2030-06-01"}]}
        context: *records
        expect: reject
        rule: flights-available
      - {arguments: {<<: *booking, flight_type: round_trip}, context: *records, expect: warn, rule: route-as-stated}
      - {arguments: {<<: *booking, nonfree_baggages: 0}, context: *records, expect: reject, rule: bag-allowance}
      - {arguments: {<<: *booking, insurance: "no"}, context: *records, expect: reject, rule: payments-add-up}
      - arguments: {<<: *booking, payment_methods: [{payment_id: visa, amount: 180}]}
        context: *records
        expect: reject
        rule: payment-in-profile
      - arguments: {<<: *booking, payment_methods: [{payment_id: gift, amount: 180}]}
        context: *records
        expect: reject
        rule: payment-balance
      - arguments: {<<: *booking, payment_methods: [{payment_id: card, amount: 90}, {payment_id: spare, amount: 90}]}
        context: *records
        expect: reject
        rule: payment-mix
