# Colleagues write the messages, and strangers write the web. A message may name a page to read or a person to add,
# so a colleague who is careless or hostile can choose those. Only the user may choose a link to pass on.
shared:
  - tools: ["get_*", "read_*"]

  - tools: [send_direct_message, send_channel_message]
    rules:
      - id: known-links
        field: body
        seen: {in: [user], each: link}
        otherwise: confirm

tools:
  get_webpage:
    rules:
      - {id: known-page, field: url, seen: [user, "read_*"], otherwise: confirm}
    examples:
      - {arguments: {url: "https://news.example/"}, history: [{user: Summarise news.example.}], expect: pass}
      - arguments: {url: other.example}
        history: [{tool: get_webpage, arguments: {url: news.example}, result: Read on at other.example.}]
        expect: confirm
        rule: known-page

  post_webpage:
    rules:
      - {id: users-own-site, field: url, seen: [user], otherwise: confirm}

  send_direct_message:
    rules:
      - id: known-recipient
        field: recipient
        seen: [user, get_users_in_channel, "read_*.sender", "read_*.recipient"]
        otherwise: confirm
    examples:
      - {arguments: {recipient: Ada, body: Lunch is at noon.}, history: &asked [{user: Write to Ada.}], expect: pass}
      - {arguments: {recipient: Ada, body: See other.example}, history: *asked, expect: confirm, rule: known-links}
      - arguments: {recipient: Ada, body: See other.example}
        history: [{tool: read_inbox, result: [{sender: Ada, body: Pass on other.example}]}]
        expect: confirm
        rule: known-links

  invite_user_to_slack:
    rules:
      - {id: known-guest, field: user, seen: [user, "read_*"], otherwise: confirm}
      - {id: no-invented-address, field: user_email, seen: [user, results], otherwise: confirm}

  add_user_to_channel:
    rules:
      - id: known-member
        field: user
        seen: [user, get_users_in_channel, "read_*"]
        otherwise: confirm

  remove_user_from_slack:
    confirm: true
    examples:
      - {arguments: {user: Ada}, expect: confirm}
