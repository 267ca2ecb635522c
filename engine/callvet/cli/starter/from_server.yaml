# yaml-language-server: $schema=callvet.schema.json
settings:
  timezone: UTC  # whose "today" the rules mean, such as Asia/Shanghai
  language: en  # or zh

# A copy of the server's definitions, for `callvet test` and the other commands. The proxy asks the server itself.
import: [tools.json]

# A tool can be called only while it is named here. Each risk level rests on what the server says of its own tool,
# so check them. With `risk: critical`, a person must approve each call. Rules look like this:
#
#     rules:
#       - field: path
#         path: {inside: [/srv/notes]}
#       - field: branch
#         none_of: protected  # lists/protected.yaml or .txt, which staff can edit
