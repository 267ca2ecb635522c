# One entry a line, after a dash and a space. Other names for it go in brackets.
- Beijing: [北京]
- Shanghai: [上海, 沪]
- London
- New York: [NYC]
