greeting: hello
password: unset
start: "true"
