# yaml-language-server: $schema=callvet.schema.json
settings:
  timezone: UTC  # whose "today" the rules mean, such as Asia/Shanghai
  language: en  # or zh

lists:
  cities: {reveal: true}  # the model may be shown this list

tools:
  book_hotel:
    description: Book a hotel room.
    risk: medium  # low, medium, high or critical
    parameters:
      type: object
      properties:
        city: {type: string}
        check_in: {type: string, format: date}
        price: {type: number, description: Per night.}
      required: [city, check_in, price]
    rules:
      - field: city
        one_of: {list: cities, fuzzy: [typo]}
      - field: check_in
        date: {earliest: today, latest: 90 days ahead}
      - field: price
        amount: {max: values.nightly_cap, decimals: 2}
    examples:
      - arguments: {city: Shanghia, check_in: 2030/6/3, price: 120}
        now: 2030-06-01
        expect: corrected
        result: {city: Shanghai, check_in: "2030-06-03", price: 120}
      - arguments: {city: London, check_in: "2030-06-03", price: 1000000}
        now: 2030-06-01
        expect: reject
        rule: amount
      - arguments: {city: London, check_in: "2029-06-03", price: 120}
        now: 2030-06-01
        expect: reject
        rule: date
