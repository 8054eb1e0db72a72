package address_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/component/address"
	"github.com/kubejet/kubejet/pkg/internal/facts"
)

func TestOnlyWholeAddressesOutsideImagesAreReplaced(t *testing.T) {
	moves := facts.Moves{{Host: "cp1", From: netip.MustParseAddr("192.0.2.1"), To: netip.MustParseAddr("198.51.100.1")}}
	const text = "- --etcd-servers=https://%[1]s:2379,https://192.0.2.11:2379\n  image: 192.0.2.1:5000/etcd:3.6\nimageRepository: 192.0.2.1:5000\n%[1]s cp1"
	if got, want := address.Readdress(fmt.Sprintf(text, "192.0.2.1"), moves), fmt.Sprintf(text, "198.51.100.1"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
