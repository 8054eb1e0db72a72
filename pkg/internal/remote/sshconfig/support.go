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
// multiplexing, tuning, interactive forwarding, a way to log in whose absence shows as a refused login, or a name that ssh has completed already.
var harmless = strings.Fields(`
	addkeystoagent applemultipath batchmode canonicaldomains canonicalizefallbacklocal canonicalizehostname canonicalizemaxdots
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
	hostbasedauthentication knownhostscommand pkcs11provider proxyusefdpass refuseconnection
	revokedhostkeys tunnel verifyhostkeydns`)

// distributionDefaults are in the system's file on many machines, where a warning on every run would help nobody.
var distributionDefaults = []string{"casignaturealgorithms", "requiredrsasize", "rsaminsize"}

// checkSupport refuses any other option that is switched on. One in the system's file, which the user may have no
// right to change, gives a warning.
func (w *applying) checkSupport() (warnings []string, err error) {
	waived := strings.Split(strings.ToLower(w.word("ignoreunknown")), ",")
	for _, each := range w.options {
		key := each.key()
		if each.value == "" && slices.Contains(honoured, key) {
			return nil, fmt.Errorf("%s in %s needs a value", each.name, each.origin)
		}
		if slices.Contains(honoured, key) || slices.Contains(harmless, key) || Matches(waived, key) || w.first(key).value != each.value {
			continue
		}
		if slices.Contains(unimplemented, key) && isOff(w.word(key)) {
			continue
		}
		if !w.fromSystem(each) {
			return nil, &UnsupportedError{each.name, each.origin}
		}
		if !slices.Contains(distributionDefaults, key) {
			warnings = append(warnings, (&UnsupportedError{each.name, w.SystemFile}).Error()+", and goes on without it")
		}
	}
	return warnings, nil
}

// fromSystem reports whether an option is gone once the system's file is left out.
func (w *applying) fromSystem(set option) bool {
	if set.origin != configOrigin {
		return false
	}
	own, _, err := w.configured(w.request, false)
	return err == nil && !slices.ContainsFunc(own, func(each option) bool { return each.key() == set.key() })
}

func isOff(value string) bool {
	return slices.Contains([]string{"no", "false", "off", "none"}, strings.ToLower(value))
}

func isOn(value string) bool { return slices.Contains([]string{"yes", "true"}, strings.ToLower(value)) }
