settings:
  context:  # the records as they stand. One that is null or left out does not exist.
    properties:
      policy: {enum: [tau1, tau2], default: tau2}
      session_user_id: {type: [string, "null"]}
      user: {type: [object, "null"]}
      order: {type: [object, "null"]}
      new_items: {type: [object, "null"]}  # by item id

values:
  no_records: {}  # expressions cannot write an empty mapping
