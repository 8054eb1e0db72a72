package doctor

import "regexp"

const mask = "********"

// leaks match the secrets that the cluster's programs are known to log. They are not in the inventory, so they cannot be masked by value.
var leaks = []struct {
	pattern *regexp.Regexp
	with    string
}{
	// The kubelet logs a container that cannot start with its arguments and its environment.
	{regexp.MustCompile(`&(Ephemeral)?Container(Common)?\{.*`), "&Container{" + mask + "}"},
	// Probes and hooks are logged with their command and its output, which may span lines.
	{regexp.MustCompile(`(?s)=<\n.*?(\s>(\s|$)|$)`), "=" + mask + "\n"},
	{regexp.MustCompile(`(?i)\b(cmd|execCommand|output)=["\[<].*`), "$1=" + mask},
	{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`), mask},
	{regexp.MustCompile(`\beyJ[\w-]{8,}\.[\w.-]*`), mask},
	{regexp.MustCompile(`(?i)\b(bearer|basic) [\w+/=.-]{8,}`), "$1 " + mask},
	{regexp.MustCompile(`(?i)((?:password|passwd|secret|token|signature|credential|sig|key-data)(?:=|\\?":) ?\\?"?|(?:password|passwd): |--[\w-]*(?:password|token|secret) )[^\s"&\\]+`), "${1}" + mask},
}

// Scrub masks the secrets in a log that match the patterns in leaks.
func Scrub(text string) string {
	for _, leak := range leaks {
		text = leak.pattern.ReplaceAllString(text, leak.with)
	}
	return text
}
