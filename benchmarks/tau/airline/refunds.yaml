tools:
  cancel_reservation:
    let:
      refundable: >-
        now - datetime(reservation.created_at) <= hours(values.free_cancellation_hours)
        or 'cancelled' in held_statuses or held_cabin == 'business'
    rules:
      - id: cancel-before-flying
        when: found
        require: not partly_flown
        message: Part of this trip has been flown, so you cannot cancel it. Transfer the customer to a human agent.
      - id: cancel-eligible
        when: found and not partly_flown
        require: refundable or reservation.insurance == 'yes'
        message: >-
          Tell the customer that this reservation cannot be cancelled: it is over {values.free_cancellation_hours}
          hours old, in {held_cabin} and uninsured, and the airline has cancelled none of its flights.
      - id: cancel-reason-covered  # the reason is in no argument or record
        when: found and not partly_flown and reservation.insurance == 'yes'
        require: refundable
        otherwise: warn
        message: Only insurance allows this cancellation, and it covers only health and weather reasons.
    examples:
      - arguments: &cancel {reservation_id: TRIP01}
        context: &records
          user: {membership: gold}
          reservation: &trip
            cabin: economy
            insurance: "no"
            created_at: "2030-06-01T09:00:00"
            flights: [{flight_number: ZZ1, date: "2030-06-03"}]
            passengers: [{first_name: Ada}, {first_name: Bo}]
          user_reservations: [*trip]
        now: 2030-06-02T09:00:00
        expect: pass
      - {arguments: *cancel, context: *records, now: "2030-06-02T09:01:00", expect: reject, rule: cancel-eligible}
      - arguments: *cancel
        context: {<<: *records, reservation: {<<: *trip, insurance: "yes"}}
        now: 2030-06-03
        expect: warn
        rule: cancel-reason-covered
      - arguments: *cancel
        context: &cancelled {<<: *records, flights: {ZZ1@2030-06-03: {status: cancelled}}}
        now: 2030-06-03
        expect: pass
      - arguments: *cancel
        context: {<<: *records, flights: {ZZ1@2030-06-03: {status: landed}}}
        expect: reject
        rule: cancel-before-flying

  send_certificate:
    let:
      covered: >-
        [r for r in get(context, 'user_reservations', [])
         if user.membership in ['silver', 'gold'] or r.insurance == 'yes' or r.cabin == 'business']
      amounts: >-
        unique([values.compensation[timetable[leg].status] * len(r.passengers)
                for r in covered for leg in [f.flight_number + '@' + f.date for f in r.flights]
                if has(timetable[leg]) and timetable[leg].status in values.compensation])
    rules:
      - id: certificate-eligible
        when: user != null
        require: amounts != []
        message: >-
          Tell the customer that no compensation is due. It needs a cancelled or delayed flight, together with
          silver or gold membership, insurance or a business cabin.
      - id: certificate-amount
        field: amount
        when: user != null and amounts != []
        require: amount in amounts
        message: >-
          A certificate is ${values.compensation.cancelled} a passenger for a cancelled flight and
          ${values.compensation.delayed} for a delayed one. For this customer, send one of {amounts}.
    examples:
      - {arguments: &certificate {user_id: ada_quill_1, amount: 200}, context: *cancelled, expect: pass}
      - {arguments: {<<: *certificate, amount: 100}, context: *cancelled, expect: reject, rule: certificate-amount}
      - {arguments: *certificate, context: *records, expect: reject, rule: certificate-eligible}
      - arguments: *certificate
        context: {<<: *cancelled, user: {membership: regular}}
        expect: reject
        rule: certificate-eligible
