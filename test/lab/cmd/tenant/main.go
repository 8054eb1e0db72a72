// Command tenant is the application of the lab's busy clusters: a web server, or with a certificate a webhook that admits everything.
package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// linger is the usual pause of a preStop hook, in which the nodes learn that the pod is going.
const linger = 5 * time.Second

func main() {
	delay := flag.Duration("delay", 0, "how long it takes to start")
	flag.Parse()
	time.Sleep(*delay)
	listener, err := net.Listen("tcp", ":8080")
	if err != nil {
		log.Fatal(err)
	}
	if pem := []byte(os.Getenv("CERTIFICATE_AND_KEY")); len(pem) > 0 {
		pair, err := tls.X509KeyPair(pem, pem)
		if err != nil {
			log.Fatal(err)
		}
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}})
	}
	server := &http.Server{Handler: http.HandlerFunc(admit)}
	go server.Serve(listener) //nolint:errcheck // It ends with the program.

	told, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	<-told.Done()
	time.Sleep(linger)
	_ = server.Shutdown(context.Background()) // the kubelet ends what is left
}

func admit(answer http.ResponseWriter, request *http.Request) {
	var review struct{ Request struct{ UID string } }
	_ = json.NewDecoder(request.Body).Decode(&review) // a plain call has no body
	answer.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(answer, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": true}}`, review.Request.UID)
}
