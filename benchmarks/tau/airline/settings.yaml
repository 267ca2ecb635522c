settings:
  timezone: America/New_York
  context:  # the records as they stand. One that is null or left out does not exist.
    properties:
      policy: {enum: [tau1, tau2], default: tau2}
      session_user_id: {type: [string, "null"]}
      user: {type: [object, "null"]}
      reservation: {type: [object, "null"]}
      user_reservations: {type: [array, "null"]}
      flights: {type: [object, "null"]}  # by number@date
      # The cabin that was last paid for: the tau1 backend never updates reservation.cabin.
      effective_cabin: {type: [string, "null"]}
