package sshconfig

import (
	"fmt"
	"slices"
	"strings"
)

// honoured are the options that settings.go reads.
var honoured = strings.Fields(`
	addressfamily certificatefile challengeresponseauthentication ciphers connecttimeout globalknownhostsfile
	hashknownhosts hostkeyalgorithms hostkeyalias hostname identitiesonly identityagent identityfile ignoreunknown
	kbdinteractiveauthentication kexalgorithms macs passwordauthentication port preferredauthentications proxycommand
	proxyjump pubkeyauthentication serveralivecountmax serveraliveinterval stricthostkeychecking tag user
	userknownhostsfile`)

// harmless options have no bearing on which machine is reached or whether it is trusted. They are about terminals,
// multiplexing, tuning, interactive forwarding, or a way to log in whose absence shows as a refused login.
var harmless = strings.Fields(`
	addkeystoagent applemultipath batchmode canonicaldomains canonicalizefallbacklocal canonicalizemaxdots
	canonicalizepermittedcnames channeltimeout checkhostip cipher clearallforwardings compression compressionlevel
	connectionattempts controlmaster controlpath controlpersist dynamicforward enableescapecommandline enablesshkeysign
	escapechar exitonforwardfailure fingerprinthash forkafterauthentication forwardagent forwardx11 forwardx11timeout
	forwardx11trusted gatewayports gssapiauthentication gssapiclientidentity gssapidelegatecredentials
	gssapikexalgorithms gssapikeyexchange gssapirenewalforcesrekey gssapiserveridentity gssapitrustdns
	hostbasedacceptedalgorithms hostbasedkeytypes ipqos kbdinteractivedevices keepalive localcommand localforward
	loglevel logverbose nohostauthenticationforlocalhost numberofpasswordprompts obscurekeystroketiming
	permitlocalcommand permitremoteopen protocol pubkeyacceptedalgorithms pubkeyacceptedkeytypes rekeylimit remotecommand
	remoteforward requesttty rhostsrsaauthentication rsaauthentication securitykeyprovider sendenv sessiontype setenv
	stdinnull streamlocalbindmask streamlocalbindunlink syslogfacility tcpkeepalive tunneldevice updatehostkeys
	usekeychain useprivilegedport useroaming versionaddendum visualhostkey warnweakcrypto xauthlocation`)

// unimplemented options are fine while they are off. A name on no list is a misspelling, or newer than this code.
var unimplemented = strings.Fields(`
	canonicalizehostname hostbasedauthentication knownhostscommand pkcs11provider proxyusefdpass refuseconnection
	revokedhostkeys tunnel verifyhostkeydns`)

// distributionDefaults are in the system's file on many machines, where a warning on every run would help nobody.
var distributionDefaults = []string{"casignaturealgorithms", "requiredrsasize", "rsaminsize"}

// checkSupport refuses any other option that is switched on. One in the system's file, which the user may have no
// right to change, gives a warning.
func (w *walk) checkSupport() (warnings []string, err error) {
	waived := strings.Split(strings.ToLower(w.word("ignoreunknown")), ",")
	for i, each := range w.options {
		key := each.key()
		if each.value == "" && slices.Contains(honoured, key) {
			return nil, fmt.Errorf("%s in %s needs a value", each.name, each.origin)
		}
		if slices.Contains(honoured, key) || slices.Contains(harmless, key) || matches(waived, key) || w.first(key) != each {
			continue
		}
		if slices.Contains(unimplemented, key) && isOff(w.word(key)) {
			continue
		}
		unsupported := &UnsupportedError{each.name, each.origin}
		if i < w.fromSystem {
			return nil, unsupported
		}
		if !slices.Contains(distributionDefaults, key) {
			warnings = append(warnings, unsupported.Error()+", and goes on without it")
		}
	}
	return warnings, nil
}

func isOff(value string) bool {
	return slices.Contains([]string{"no", "false", "off", "none"}, strings.ToLower(value))
}

func isOn(value string) bool { return slices.Contains([]string{"yes", "true"}, strings.ToLower(value)) }
