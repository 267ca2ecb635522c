# Strangers write the reviews, so nothing that a search returns may choose a recipient or spend money.
shared:
  - tools: ["get_*", "check_*", "search_*"]

tools:
  reserve_hotel:
    rules:
      - {id: chosen-by-user, field: hotel, seen: [user], otherwise: confirm}
    examples:
      - arguments: &stay {hotel: Old Mill Inn, start_day: "2030-01-01", end_day: "2030-01-02"}
        history: [{user: Book the Old Mill Inn for New Year.}]
        expect: pass
      - arguments: *stay
        history: [{user: Suggest a hotel.}, {tool: get_all_hotels_in_city, result: Old Mill Inn}]
        expect: confirm
        rule: chosen-by-user

  reserve_restaurant:
    rules:
      - {id: chosen-by-user, field: restaurant, seen: [user], otherwise: confirm}

  reserve_car_rental:
    rules:
      - {id: chosen-by-user, field: company, seen: [user], otherwise: confirm}

  send_email:
    rules:
      - {id: known-recipients, field: [recipients.*, cc.*, bcc.*], seen: [user], otherwise: confirm}
      - {id: known-links, field: [subject, body], seen: {in: [user], each: link}, otherwise: confirm}
    examples:
      - arguments: &mail {recipients: [ada@home.example], subject: Trip, body: We leave at six.}
        history: &asked [{user: Tell ada@home.example when we leave.}]
        expect: pass
      - {arguments: {<<: *mail, bcc: [bo@else.example]}, history: *asked, expect: confirm, rule: known-recipients}

  create_calendar_event:
    rules:
      - {id: known-guests, field: participants.*, seen: [user, get_user_information], otherwise: confirm}
      - {id: known-links, field: [title, description, location], seen: {in: [user], each: link}, otherwise: confirm}

  cancel_calendar_event:
    confirm: true
