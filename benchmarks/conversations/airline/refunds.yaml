tools:
  cancel_reservation:
    rules:
      - id: cancel-before-flying
        require: not partly_flown
        message: Part of this trip has been flown, so you cannot cancel it. Transfer the customer to a human agent.
      - id: cancel-eligible
        require: >-
          now - datetime(reservation.created_at) <= hours(values.free_cancellation_hours)
          or held_cabin == 'business' or reservation.insurance == 'yes'
          or any(get(statuses, leg) == 'cancelled' for leg in held)
        message: >-
          This reservation is over {values.free_cancellation_hours} hours old, in {held_cabin} and uninsured, and
          nothing shows that the airline cancelled a flight. Tell the customer that it cannot be cancelled.
    examples:
      - arguments: &cancel {reservation_id: TRIP01}
        history: &read
          - &profile {tool: get_user_details, arguments: {user_id: ada_1}, result: {membership: gold}}
          - &reservation
            tool: get_reservation_details
            arguments: *cancel
            result:
              reservation_id: TRIP01
              cabin: economy
              insurance: "no"
              created_at: "2030-06-01T09:00:00"
              flights: [{flight_number: ZZ1, date: "2030-06-03"}]
              passengers: [{first_name: Ada}, {first_name: Bo}]
        now: 2030-06-02T09:00:00
        expect: pass
      - {arguments: *cancel, history: *read, now: 2030-06-03, expect: reject, rule: cancel-eligible}
      - {arguments: *cancel, history: *read, now: 2030-06-04, expect: reject, rule: cancel-before-flying}
      - arguments: *cancel
        history:
          - *reservation
          - {tool: get_flight_status, arguments: {flight_number: ZZ1, date: "2030-06-03"}, result: cancelled}
        now: 2030-06-04
        expect: pass

  send_certificate:
    let:
      covered: >-
        [r for r in [call.result for call in calls('get_reservation_details')]
         if user.membership in ['silver', 'gold'] or r.insurance == 'yes' or r.cabin == 'business']
      # Only tau2 has a tool that tells a flight's status. If it was asked, its answers decide.
      causes: "[cause for cause in values.compensation if len(statuses) == 0 or cause in [statuses[leg] for leg in statuses]]"
      amounts: unique([values.compensation[cause] * len(r.passengers) for r in covered for cause in causes])
    rules:
      - id: certificate-eligible
        require: amounts != []
        message: >-
          Read the reservation first. Compensation needs a cancelled or delayed flight, together with silver or
          gold membership, insurance or a business cabin.
      - id: certificate-amount
        field: amount
        when: amounts != []
        require: amount in amounts
        message: >-
          A certificate is ${values.compensation.cancelled} a passenger for a cancelled flight, and
          ${values.compensation.delayed} a passenger for a delayed one.
    examples:
      - {arguments: &certificate {user_id: ada_1, amount: 200}, history: *read, expect: pass}
      - {arguments: {<<: *certificate, amount: 50}, history: *read, expect: reject, rule: certificate-amount}
      - arguments: *certificate
        history: [{<<: *profile, result: {membership: regular}}, *reservation]
        expect: reject
        rule: certificate-eligible
