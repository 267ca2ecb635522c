# yaml-language-server: $schema=callvet.schema.json
settings:
  timezone: UTC  # whose "today" the rules mean, such as Asia/Shanghai
  language: en  # or zh

import: [tools.json]

# An imported tool can be called only while it is named here. Rules look like this:
#
#     rules:
#       - field: city
#         one_of: cities  # lists/cities.yaml or .txt, which staff can edit
#       - field: amount
#         amount: {max: 1000, decimals: 2}
#       - require: end > start
#         message: The end must come after the start.
