package sim

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file plays etcd: its members on the hosts, and the calls that kubejet makes.

func memberAt(address netip.Addr) facts.EtcdMember {
	return facts.EtcdMember{ID: uint64(address.As4()[3]), Address: address, PeerURL: "https://" + address.String() + ":2380"}
}

func (h *Host) beginEtcd(call Call) {
	h.claim()
	h.Write(spec.EtcdStart, call.Args[1])
	if call.Args[0] == "new" {
		h.Write(spec.EtcdInitialMembers, call.Args[1]+"\n")
	}
}

// startEtcd gives a learner its name, or adds an initial member.
func (h *Host) startEtcd() {
	h.Write("/var/lib/etcd/member", "data")
	site, own := h.site, memberAt(Address(h.name))
	if _, listed := site.members.At(own.Address); !listed {
		site.members = append(site.members, own)
	}
	for i, member := range site.members {
		if member.ID == own.ID && member.Name == "" {
			site.members[i].Name = h.name
		}
	}
}

func (h *Host) runsEtcd() bool {
	return h.Active["etcd.service"] || h.Active["kubelet.service"] && h.has(spec.KubeletConf) && h.manifest(spec.Etcd) != ""
}

// swapEtcd takes the folders, the backup's checksum, whether the host is a control plane and a member, etcd's kind and the members.
func (h *Host) swapEtcd(call Call) {
	h.claim()
	if call.Args[3] == "true" {
		h.Write(state+"/founders", call.Args[6])
		h.Write(state+"/stage", string(facts.Founding))
		h.remove(state+"/etcd-record", spec.ManifestDir+"/kube-*.yaml", spec.ManifestDir+"/etcd.yaml", spec.AdminConf)
		h.Active["kubelet.service"] = false
	}
	if call.Args[5] == "host" {
		h.remove(spec.EtcdCertDir+"/member-*", spec.EtcdCertDir+"/admin-*", spec.EtcdCertDir+"/node*")
	}
	if call.Args[5] == "host" && call.Args[4] == "true" {
		h.Write(spec.EtcdStart, "# A restore has begun.\n")
		h.Active["etcd.service"] = false
	}
	h.unpack(call)
	h.Write(spec.RestoreMark, call.Args[2]+" swapped\n")
}

// etcdServer answers for every member.
type etcdServer struct {
	etcdserverpb.UnimplementedClusterServer
	etcdserverpb.UnimplementedKVServer
	etcdserverpb.UnimplementedMaintenanceServer
	site *Site
}

// change notes a call, and edits the member list.
func (e *etcdServer) change(name string, id uint64, edit func(facts.EtcdMembers) facts.EtcdMembers) {
	e.site.mutex.Lock()
	defer e.site.mutex.Unlock()
	e.site.calls = append(e.site.calls, Call{Name: "etcd " + name, Args: []string{strconv.FormatUint(id, 10)}})
	e.site.members = edit(e.site.members)
}

func (e *etcdServer) MemberList(context.Context, *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	e.site.mutex.Lock()
	defer e.site.mutex.Unlock()
	list := &etcdserverpb.MemberListResponse{}
	for _, member := range e.site.members {
		list.Members = append(list.Members, &etcdserverpb.Member{ID: member.ID, Name: member.Name, PeerURLs: []string{member.PeerURL}, IsLearner: member.Learner})
	}
	return list, nil
}

func (e *etcdServer) MemberAdd(_ context.Context, request *etcdserverpb.MemberAddRequest) (*etcdserverpb.MemberAddResponse, error) {
	added := memberAt(netip.MustParseAddr(spec.HostIn(request.PeerURLs[0])))
	added.Learner = request.IsLearner
	e.change("add", added.ID, func(members facts.EtcdMembers) facts.EtcdMembers { return append(members, added) })
	return &etcdserverpb.MemberAddResponse{}, nil
}

func (e *etcdServer) MemberPromote(_ context.Context, request *etcdserverpb.MemberPromoteRequest) (*etcdserverpb.MemberPromoteResponse, error) {
	e.change("promote", request.ID, func(members facts.EtcdMembers) facts.EtcdMembers {
		for i, member := range members {
			members[i].Learner = member.Learner && member.ID != request.ID
		}
		return members
	})
	return &etcdserverpb.MemberPromoteResponse{}, nil
}

func (e *etcdServer) MemberRemove(_ context.Context, request *etcdserverpb.MemberRemoveRequest) (*etcdserverpb.MemberRemoveResponse, error) {
	e.change("remove", request.ID, func(members facts.EtcdMembers) facts.EtcdMembers {
		return slices.DeleteFunc(members, func(member facts.EtcdMember) bool { return member.ID == request.ID })
	})
	return &etcdserverpb.MemberRemoveResponse{}, nil
}

var revision = int64(must(strconv.Atoi(fake.Revision)))

// Range has a value for every key.
func (e *etcdServer) Range(context.Context, *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	return &etcdserverpb.RangeResponse{Header: &etcdserverpb.ResponseHeader{Revision: revision}, Kvs: []*mvccpb.KeyValue{{Value: []byte(clusterUID)}}}, nil
}

func (e *etcdServer) Status(context.Context, *etcdserverpb.StatusRequest) (*etcdserverpb.StatusResponse, error) {
	e.site.mutex.Lock()
	defer e.site.mutex.Unlock()
	return &etcdserverpb.StatusResponse{Header: &etcdserverpb.ResponseHeader{}, Errors: e.site.EtcdErrors}, e.site.EtcdRefusal
}

func (e *etcdServer) Snapshot(_ *etcdserverpb.SnapshotRequest, stream etcdserverpb.Maintenance_SnapshotServer) error {
	content := e.site.Database(revision)
	seal := sha256.Sum256(content)
	return stream.Send(&etcdserverpb.SnapshotResponse{Blob: append(content, seal[:]...)})
}

// Database is a real one of etcd's, with the two keys that make it the cluster's.
func (s *Site) Database(revision int64) []byte {
	path := filepath.Join(must(os.MkdirTemp(s.scratch, "")), "db")
	database := must(bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true}))
	err := database.Update(func(tx *bbolt.Tx) (errs error) {
		must(tx.CreateBucket([]byte("meta")))
		keys := must(tx.CreateBucket([]byte("key")))
		for i, key := range []string{facts.KubeadmConfigKey, facts.SystemNamespaceKey} {
			at := append(binary.BigEndian.AppendUint64(nil, uint64(revision)-uint64(i)), "_"+strings.Repeat("\x00", 8)...)
			errs = errors.Join(errs, keys.Put(at, must((&mvccpb.KeyValue{Key: []byte(key), Value: []byte(clusterUID)}).Marshal())))
		}
		return errs
	})
	must(0, errors.Join(err, database.Close()))
	return must(os.ReadFile(path))
}
