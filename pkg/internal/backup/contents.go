package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"sigs.k8s.io/yaml"

	coordinationv1 "k8s.io/api/coordination/v1"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

// Contents are what a snapshot tells of the cluster that it was taken of.
type Contents struct {
	facts.EtcdData
	// CA is the Fingerprint of the cluster's CA, and Kubernetes the version in kubeadm's config. Either may be "".
	CA, Kubernetes string
	// Root is that CA's certificate, as the pods were given it.
	Root []byte
	// LastWrite is when a Lease was last renewed, which in a working cluster is every few seconds. It is zero if none can be read.
	LastWrite time.Time
	// Encrypted is set if it holds objects that only the encryption key opens.
	Encrypted bool
	// NodeNames are the names and addresses of its Nodes.
	NodeNames []string
}

var keyBucket, metaBucket = []byte("key"), []byte("meta")

const (
	rootCAKey   = "/registry/configmaps/kube-system/kube-root-ca.crt"
	nodesPrefix = "/registry/minions/"
	// A key of the database is a revision of this length. One more byte marks a deletion.
	revisionLength = 17
)

// read goes through every entry, so a page that is torn or missing shows.
func (c *Contents) read(tx *bbolt.Tx) error {
	if tx.Bucket(keyBucket) == nil || tx.Bucket(metaBucket) == nil {
		return errors.New("the database is not etcd's")
	}
	wanted := []string{facts.SystemNamespaceKey, facts.KubeadmConfigKey, facts.ClusterInfoKey, rootCAKey}
	latest, encrypted, lastLease := map[string][]byte{}, map[string]bool{}, []byte(nil)
	err := tx.Bucket(keyBucket).ForEach(func(revision, stored []byte) error {
		var entry mvccpb.KeyValue
		if err := entry.Unmarshal(stored); err != nil || len(revision) < revisionLength {
			return errors.New("etcd's database has a damaged entry")
		}
		c.Revision = int64(binary.BigEndian.Uint64(revision))
		key := string(entry.Key)
		if delete(encrypted, key); bytes.HasPrefix(entry.Value, []byte("k8s:enc:")) {
			encrypted[key] = true
		}
		switch {
		case len(revision) > revisionLength:
			delete(latest, key)
		case slices.Contains(wanted, key) || strings.HasPrefix(key, nodesPrefix):
			latest[key] = entry.Value
		case strings.HasPrefix(key, "/registry/leases/"):
			lastLease = entry.Value
		}
		return nil
	})
	// A compaction may have taken the newest entries away, if they were deletions.
	if compacted := tx.Bucket(metaBucket).Get([]byte("finishedCompactRev")); len(compacted) >= revisionLength {
		c.Revision = max(c.Revision, int64(binary.BigEndian.Uint64(compacted)))
	}
	c.describe(latest, lastLease)
	c.Encrypted = len(encrypted) > 0
	return err
}

func (c *Contents) describe(latest map[string][]byte, lastLease []byte) {
	c.Cluster = facts.UIDIn(latest[facts.SystemNamespaceKey])
	c.Installed = latest[facts.KubeadmConfigKey] != nil || latest[facts.ClusterInfoKey] != nil
	c.Root = []byte(decode[corev1.ConfigMap](latest[rootCAKey]).Data["ca.crt"])
	c.CA = facts.Fingerprint(c.Root)
	var config struct{ KubernetesVersion string }
	_ = yaml.Unmarshal([]byte(decode[corev1.ConfigMap](latest[facts.KubeadmConfigKey]).Data["ClusterConfiguration"]), &config) // the version is then unknown
	c.Kubernetes = config.KubernetesVersion
	if renewed := decode[coordinationv1.Lease](lastLease).Spec.RenewTime; renewed != nil {
		c.LastWrite = renewed.UTC().Truncate(time.Second)
	}
	for key, stored := range latest {
		if name, isNode := strings.CutPrefix(key, nodesPrefix); isNode {
			c.NodeNames = append(c.NodeNames, name)
			for _, address := range decode[corev1.Node](stored).Status.Addresses {
				c.NodeNames = append(c.NodeNames, address.Address)
			}
		}
	}
}

// decode gives an empty object for one that is missing or encrypted.
func decode[T any](stored []byte) *T {
	object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(stored, nil, nil)
	if typed, is := any(object).(*T); is {
		return typed
	}
	return new(T)
}
