n: 3
f: 1.5
t: true
nul: ~
s: Hello World
digits: "42"
l: [3, 1, 2]
words: [b, A, c, a]
d: {b: 1, a: 2}
nested: {a: {b: [1, {c: x}]}, items: 5}
users: [{name: bo, age: 30, tags: [x, y]}, {name: Al, age: 25, admin: true, tags: []}, {name: cy, age: 30, tags: [z]}]
n2: "{{ n }}"
broken: "{{ nowhere }}"
listy: "[1, 2]"
as_json: "{{ d | to_json }}"
holder: {text: "{{ l | to_json }}"}
raw: !unsafe "{{ not_me }}"
numbered: {1: one, 2: two}
net: 10.233.0.0/18
net6: fd85:ee78:d8a6:8607::1000/116
multi: "one\ntwo\n\nthree"
