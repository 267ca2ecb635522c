values:
  most_passengers: 5
  most_per_booking: {certificate: 1, credit_card: 1, gift_card: 3}
  insurance_price: 30
  bag_price: 50
  free_bags:  # for each passenger
    tau1:
      regular: {basic_economy: 0, economy: 1, business: 2}
      silver: {basic_economy: 1, economy: 2, business: 3}
      gold: {basic_economy: 2, economy: 3, business: 3}
    tau2:
      regular: {basic_economy: 0, economy: 1, business: 2}
      silver: {basic_economy: 1, economy: 2, business: 3}
      gold: {basic_economy: 2, economy: 3, business: 4}
  free_cancellation_hours: 24
  compensation: {cancelled: 100, delayed: 50}  # for each passenger, by the flight's status
  flown: [flying, landed]
  no_records: {}  # expressions cannot write an empty mapping
