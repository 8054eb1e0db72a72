package doctor

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

var update = flag.Bool("update", false, "rewrite the table in docs/findings.md")

func TestFindingsPageIsCurrent(t *testing.T) {
	const path, heading = "../../../docs/findings.md", "| Id | Found when | Effect | Next |\n|---|---|---|---|\n"
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page, _, _ := strings.Cut(string(old), heading)
	page += heading
	for _, kind := range Kinds {
		note := map[Severity]string{Warning: " (warning)"}[kind.Severity]
		page += fmt.Sprintf("| `%s`%s | %s | %s | %s |\n", kind.ID, note, kind.When, kind.Meaning, strings.ReplaceAll(kind.Next, "|", `\|`))
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(old) != page {
		t.Error("docs/findings.md is out of date; run go test ./pkg/internal/doctor -update")
	}
}

func TestACauseComesBeforeItsSymptoms(t *testing.T) {
	for i, kind := range Kinds {
		if depth(kind.ID) != i {
			t.Errorf("%s is listed twice", kind.ID)
		}
		for _, id := range kind.Explains {
			if depth(id) <= i {
				t.Errorf("%s explains %s, which is unknown or not after it", kind.ID, id)
			}
		}
		if strings.HasPrefix(kind.Next, fix) != (len(kind.MendedBy) > 0) {
			t.Errorf("%s: its advice and its steps disagree on --fix", kind.ID)
		}
	}
}

func TestScrub(t *testing.T) {
	for _, line := range []string{
		`E1226 kuberuntime_manager.go:1449] "Unhandled Error" err="container &Container{Name:a,Env:[]EnvVar{EnvVar{Name:DB,Value:s3cr3t,ValueFrom:nil,},} start failed"`,
		`"ExecSync cmd from runtime service failed" cmd=["mysql","-ps3cr3t"]`,
		`"Probe failed" probeType="Readiness" output="login s3cr3t refused"`,
		`Get \"https://s3.example/blob?X-Amz-Credential=s3cr3t&X-Amz-Signature=s3cr3t\": EOF`,
		`{"password":"s3cr3t"} and {\"token\": \"s3cr3t\"}`,
		"\"Probe failed\" output=<\n\tfirst\n\ts3cr3t\n >\n", "password: s3cr3t", "run --db-password s3cr3t",
		"Authorization: Bearer s3cr3ts3cr3t", "eyJhbGciOiJSUzI1.s3cr3t.s3cr3t",
		"-----BEGIN EC PRIVATE KEY-----\ns3cr3t\n-----END EC PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----\ns3cr3t",
	} {
		if got := Scrub(line); strings.Contains(got, "s3cr3t") {
			t.Errorf("%s", got)
		}
	}
	const plain = `failed to get secret "registry": dial tcp 127.0.0.1:6443: connect: connection refused`
	if got := Scrub(plain); got != plain {
		t.Errorf("an error with no secret became %s", got)
	}
}

func TestWhyAPullFails(t *testing.T) {
	const image = "harbor.example/unauthorized/app:1"
	for message, why := range map[string]string{
		`failed to resolve reference "` + image + `": ` + image + `: not found`:                                              "does not have it",
		`Head "https://h/v2/": tls: failed to verify certificate: x509: certificate signed by unknown authority`:             "not trusted",
		`pull access denied, repository does not exist or may require authorization: no basic auth credentials`:              "refuses the login",
		`Head "https://h/v2/": dial tcp: lookup h on 192.0.2.53:53: read udp 192.0.2.9:1->192.0.2.53: i/o timeout`:           "does not resolve",
		`Head "https://h/v2/": dial tcp 192.0.2.5:443: connect: connection refused`:                                          "cannot be reached",
		`Head "https://h/v2/": http: server gave HTTP response to HTTPS client`:                                              "plain HTTP",
		`tls: failed to verify certificate: x509: certificate relies on legacy Common Name field, use SANs instead`:          "only a common name",
		`x509: certificate has expired or is not yet valid: current time 2027-01-04T10:00:00Z is after 2026-01-01T00:00:00Z`: "has expired",
		`no match for platform in manifest: not found`:                                                                       "processor",
	} {
		found := pullFailure([]facts.Pod{{Node: "w1", Unpulled: image, PullError: "Back-off"}, {Node: "w1", Unpulled: image, PullError: message}})
		if !strings.Contains(found.Cause, why) {
			t.Errorf("%s: %s", message, found.Cause)
		}
	}
}

func TestForwardingIsCheckedOnALinkWithADotInItsName(t *testing.T) {
	const path = "net/ipv4/conf/eth0.100/forwarding"
	for _, key := range []string{path, "net.ipv4.conf.eth0/100.forwarding"} {
		node := &spec.Node{Machine: &spec.Machine{Sysctls: map[string]string{key: "1"}}}
		seen := &facts.Host{System: facts.System{Sysctls: map[string]string{path: "0"}}}
		found := kernel(patient{Target: converge.Target{Node: node, Seen: seen, Cluster: &spec.Cluster{}}})
		if len(found) != 1 || found[0].ID != "forwarding-off" {
			t.Errorf("%s: found %v", key, found)
		}
	}
}

func TestUnfinishedWorkIsSaidInWords(t *testing.T) {
	got := stillToDo(map[string]bool{spec.CheckPending: true, spec.KubeletRestart: true, "containerd": true})
	if want := "still to do: check the node's network, finish setting up containerd, restart the kubelet"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAHostThatIsOffIsExplained(t *testing.T) {
	if got := finding("host-unreachable", "w1", "it cannot be examined").Meaning; !strings.Contains(got, "one more failure") {
		t.Errorf("it does not say what is at risk: %s", got)
	}
}
