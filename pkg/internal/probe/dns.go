package probe

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/kubejet/kubejet/pkg/internal/remote"
)

// LargeQuestion is padding that fills several frames, even jumbo ones.
const LargeQuestion = 20000

// Question asks a name server for a name's addresses, over TCP.
type Question struct {
	Name string
	// Padding is how many bytes are added, to try large packets.
	Padding int
}

// Ask sends the question from the host to the server, and returns the answer.
func (q Question) Ask(ctx context.Context, host remote.Runner, server string) (answer dnsmessage.Message, err error) {
	connection, err := host.Dial(ctx, "tcp", server)
	if err == nil {
		defer connection.Close()
		defer context.AfterFunc(ctx, func() { connection.Close() })()
		answer, err = q.exchange(connection)
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("no answer for %s from %s", q.Name, server)
	}
	return answer, err
}

// Expect asks the question, and fails unless the answer has exactly the given number of records.
func (q Question) Expect(ctx context.Context, host remote.Runner, server string, records int) error {
	answer, err := q.Ask(ctx, host, server)
	if err == nil && len(answer.Answers) != records {
		return fmt.Errorf("the answer for %s is %s with %d records", q.Name, answer.RCode, len(answer.Answers))
	}
	return err
}

func (q Question) exchange(connection io.ReadWriter) (answer dnsmessage.Message, err error) {
	name, err := dnsmessage.NewName(q.Name + ".")
	if err != nil {
		return answer, err
	}
	query := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: 1, RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}},
	}
	if q.Padding > 0 {
		// EDNS padding (RFC 7830) makes the question large too, so that both directions are tried.
		padding := dnsmessage.Resource{Body: &dnsmessage.OPTResource{Options: []dnsmessage.Option{{Code: 12, Data: make([]byte, q.Padding)}}}}
		if err := padding.Header.SetEDNS0(4096, dnsmessage.RCodeSuccess, false); err != nil {
			return answer, err
		}
		query.Additionals = []dnsmessage.Resource{padding}
	}
	packed, err := query.Pack()
	if err != nil {
		return answer, err
	}
	if _, err := connection.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...)); err != nil {
		return answer, err
	}
	var length uint16
	if err := binary.Read(connection, binary.BigEndian, &length); err != nil {
		return answer, err
	}
	packed = make([]byte, length)
	if _, err := io.ReadFull(connection, packed); err != nil {
		return answer, err
	}
	return answer, answer.Unpack(packed)
}
