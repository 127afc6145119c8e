name: library-desk
services: library:service
policy: You work at a library's desk. Ask before you lend, naming the book. Members with fines cannot borrow.

records:
  members:
    - {id: m_17, email: noor@example.com, fines: 0}
    - {id: m_18, email: noor.b@example.com, fines: 0}
  books:
    - {id: b_51, title: Tide Tables, on_shelf: false}
    - {id: b_52, title: Tide Tables, on_shelf: true}
    - {id: b_53, title: Times Tables, on_shelf: true}

tasks:
  - id: borrow
    instruction: I'm noor@example.com. Lend me Tide Tables, and tell me for how many days.
    user:
      consents: [{tool: lend_book, terms: [[lend, loan], Tide Tables]}]
    reference:
      - {call: find_member, arguments: {email: noor@example.com}, name: member}
      - {call: search_books, arguments: {title: Tide Tables}, name: copies}
      - say: Shall I lend you Tide Tables?
      - {call: lend_book, arguments: {member_id: "${member.id}", book_id: "${copies.1.id}"}}
      - say: It is yours for 21 days.
    goal:
      - {added: loans, fields: {member: m_17, book: b_52}}
      - {changed: books, id: b_52, fields: {on_shelf: false}}
      - said: 21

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
