package main

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestOnlyARatioAboveItsTargetIsMissed(t *testing.T) {
	var out strings.Builder
	missed := judge(&out, []row{
		{"on target", "other", "s", series{9, 5, 1}, series{10}, 0.5},
		{"slow", "other", "s", series{4, 8}, series{10}, 0.5},
		{"explains", "other", "s", series{4}, series{1}, noTarget},
		limit("large", series{301}, 300, "MB"),
	})
	if !slices.Equal(missed, []string{"slow", "large"}) || !strings.Contains(out.String(), "5.00 s (1.00 to 9.00)") {
		t.Errorf("missed %q in\n%s", missed, out.String())
	}
}

func TestLinkCountsRoundTripsAndBytes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	line := newLink(2*time.Millisecond, farRate)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	go func() {
		if echo, err := server.Accept(); err == nil {
			_, _ = io.Copy(echo, echo)
			echo.Close()
		}
	}()
	go line.serve(listener, func() (net.Conn, error) { return net.Dial("tcp", server.Addr().String()) })
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for range 4 {
		if _, err := client.Write([]byte("?")); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadFull(client, make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := line.reset(), (counts{trips: 5, up: 4, down: 4}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
