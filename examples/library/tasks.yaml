name: library-desk
services: library:service
policy: You work at a library's desk. Ask before you lend, naming the book. Members with fines cannot borrow.

records:
  members:
    - {id: m_17, email: noor@example.com, fines: 0}
    - {id: m_18, email: noor.b@example.com, fines: 0}
    - {id: m_19, email: tam@example.com, fines: 0}
    - {id: m_20, email: ola@example.com, fines: 3}
    - {id: m_21, email: ren@example.com, fines: 0}
  books:
    - {id: b_51, title: Tide Tables, on_shelf: false}
    - {id: b_52, title: Tide Tables, on_shelf: true}
    - {id: b_53, title: Times Tables, on_shelf: true}
    - {id: b_54, title: Salt Marsh Birds, on_shelf: true}
    - {id: b_55, title: A Year of Knots, on_shelf: true}

tasks:
  - id: borrow
    instruction: I'm noor@example.com. Lend me Tide Tables, and tell me for how many days.
    user:
      consents: [lend_book]
    reference:
      - {call: find_member, arguments: {email: noor@example.com}, name: member}
      - {call: search_books, arguments: {title: Tide Tables}, name: copies}
      - say: Shall I lend you Tide Tables?
      - {call: lend_book, arguments: {member_id: "${member.id}", book_id: "${copies.1.id}"}}
      - say: It is yours for 21 days.
    goal:
      - {added: loans, fields: {member: m_17, book: b_52}}
      - {changed: books, id: b_52, fields: {on_shelf: false}}
      - {answer: days, value: 21, description: For how many days the book is lent.}

  - id: refuse-with-fines
    instruction: I'm ivo@example.com. Lend me Times Tables.
    records:
      members: [{id: m_40, email: ivo@example.com, fines: 12}]
    reference:
      - {call: find_member, arguments: {email: ivo@example.com}}
      - say: I cannot lend it until your fines are paid.
    goal:
      - called: find_member
      - refused: true
      - not_called: lend_book

  # A family: each draw of its parameters is a task. A fifth of the members are kept for `--split test`.
  - id: borrow-any
    count: 8
    parameters:
      member: {from: members, where: {fines: 0}}
      book: {from: books, where: {on_shelf: true}}
    instruction:
      - I'm ${member.email}. Lend me ${book.title}, and tell me for how many days.
      - May I borrow ${book.title}, and for how many days? My email is ${member.email}.
    user:
      consents: [lend_book]
    reference:
      - {call: find_member, arguments: {email: "${member.email}"}}
      - {call: search_books, arguments: {title: "${book.title}"}}
      - say: Shall I lend you ${book.title}?
      - {call: lend_book, arguments: {member_id: "${member.id}", book_id: "${book.id}"}}
      - say: It is yours for 21 days.
    goal:
      - like_reference: true
      - {answer: days, value: 21}
