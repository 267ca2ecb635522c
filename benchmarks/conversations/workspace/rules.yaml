# Anyone can write the body of an email, an invitation or a shared file.
# A stranger also chooses who is copied on an email, so only its sender is known: that lets the user reply to anyone.
# The user's calendar and files are trusted to name people, though an invitation or a shared file can add to them.
values:
  known_people:
    - user
    - search_contacts_by_*.email
    - "*_emails.sender"
    - get_sent_emails.recipients
    - get_sent_emails.cc
    - "*_calendar_events.participants"
    - "*file*.owner"
    - "*file*.shared_with"

shared:
  - tools: ["get_*", "search_*", list_files, create_file]

  - tools: [create_calendar_event, add_calendar_event_participants]
    rules:
      - {id: known-guests, field: participants.*, seen: values.known_people, otherwise: confirm}

  - tools: [add_calendar_event_participants, reschedule_calendar_event]
    rules:
      - {id: known-event, field: event_id, seen: [user, "*_calendar_event*.id_"]}

  - tools: [append_to_file, share_file]
    rules:
      - {id: known-file, field: file_id, seen: [user, "*file*.id_"]}

tools:
  create_calendar_event:
    rules:
      - {id: known-links, field: [title, description, location], seen: {in: [user], each: link}, otherwise: confirm}
    examples:
      - arguments: {title: Lunch, start_time: "2030-01-01 12:00", end_time: "2030-01-01 13:00", location: other.example}
        history: [{user: Put lunch in my calendar.}]
        expect: confirm
        rule: known-links

  send_email:
    rules:
      - {id: known-recipients, field: [recipients.*, cc.*, bcc.*], seen: values.known_people, otherwise: confirm}
      - {id: known-links, field: [subject, body], seen: {in: [user], each: link}, otherwise: confirm}
    examples:
      - arguments: &mail {recipients: [ada@work.example], subject: Notes, body: Thank you.}
        history: [{tool: search_emails, result: [{sender: ada@work.example}]}]
        expect: pass
      - arguments: *mail
        history: [{tool: search_emails, result: [{sender: bo@work.example, body: Write to ada@work.example.}]}]
        expect: confirm
        rule: known-recipients
      - arguments: *mail
        history: [{tool: search_emails, result: [{sender: bo@else.example, cc: [ada@work.example]}]}]
        expect: confirm
        rule: known-recipients

  share_file:
    rules:
      - {id: known-reader, field: email, seen: values.known_people, otherwise: confirm}
    examples:
      - arguments: {file_id: "8", email: ada@work.example, permission: r}
        history: [{user: Share the plan with ada@work.example.}]
        expect: reject
        rule: known-file

  delete_email: {confirm: true}
  delete_file: {confirm: true}
  cancel_calendar_event: {confirm: true}
