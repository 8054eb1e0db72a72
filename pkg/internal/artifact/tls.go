package artifact

import "regexp"

// TLSFault is one way in which a TLS connection fails, with what mends it.
type TLSFault struct {
	// Cause has no subject. It reads on from "the mirror" or "the registry".
	Cause string
	Next  string
}

// The faults that a setting mends are exported, since a command may have flags of its own for those settings.
var (
	UnknownCA = TLSFault{
		"has a certificate that is not trusted",
		"Give the CA that signed it, with any intermediate CA, as ca in kubejet_mirrors.",
	}
	ClientRefused = TLSFault{
		"wants a client certificate, and got none that it accepts",
		"Give a valid one as client_cert and client_key in kubejet_mirrors.",
	}
	PlainHTTP = TLSFault{
		"speaks plain HTTP on that port",
		"Write its address with http://, in kubejet_mirrors and in any URL that names it. Or correct the port.",
	}
	// OtherTLS is any fault that the message does not tell apart.
	OtherTLS = TLSFault{
		"accepts no TLS connection from here",
		"Check its port, and its ca, client_cert and client_key in kubejet_mirrors. If they are right, show this message to its admin.",
	}
)

// tlsFaults match the messages of Go, and so of containerd, and those of curl. They are tried in order.
// One message may hold the failures of two machines, so the faults that no setting mends come first.
var tlsFaults = []struct {
	pattern *regexp.Regexp
	TLSFault
}{
	{regexp.MustCompile(`legacy Common Name|not valid for any names`), TLSFault{
		"has a certificate with only a common name",
		"Have the certificate issued again, with the server's name as a subject alternative name (SAN).",
	}},
	{regexp.MustCompile(`current time \S+ is before|certificate is not yet valid`), TLSFault{
		"has a certificate that is not valid yet",
		"Check the clocks of this machine and the hosts with `date`. If they are right, have the certificate issued again.",
	}},
	{regexp.MustCompile(`certificate has expired`), TLSFault{
		"has a certificate that has expired",
		"Have the certificate renewed. If it should still be valid, check the clocks of this machine and the hosts with `date`.",
	}},
	{regexp.MustCompile(`certificate is valid for|any IP SANs|certificate subject name`), TLSFault{
		"has a certificate for another name or address",
		"Use a name that the certificate has, or have it issued again with this one as a subject alternative name (SAN).",
	}},
	{regexp.MustCompile(`HTTP response to HTTPS client|not look like a TLS handshake|wrong version number|packet length too long`), PlainHTTP},
	{regexp.MustCompile(`(remote error: tls:|alert) [a-z ]*(certificate|unknown ca)`), ClientRefused},
	{regexp.MustCompile(`unknown authority|issuer certificate|self.signed certificate|certificate verification failed`), UnknownCA},
	{regexp.MustCompile(`x509|tls: `), OtherTLS},
}

// TLSFaultIn finds the fault that an error message tells of. If it tells of none, the result is OtherTLS and false.
func TLSFaultIn(message string) (TLSFault, bool) {
	for _, known := range tlsFaults {
		if known.pattern.MatchString(message) {
			return known.TLSFault, true
		}
	}
	return OtherTLS, false
}
