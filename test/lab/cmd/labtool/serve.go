package main

import (
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

// serveFiles serves a folder and prints "CLIENT METHOD PATH STATUS" for each request.
func serveFiles(args []string) error {
	flags := flag.NewFlagSet("serve [flags] FOLDER", flag.ExitOnError)
	address := flags.String("listen", "", "ADDRESS:PORT")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *address == "" || flags.NArg() != 1 {
		return errors.New("give -listen and one folder")
	}
	files := http.FileServer(http.Dir(flags.Arg(0)))
	accessLog := log.New(os.Stdout, "", 0)
	return http.ListenAndServe(*address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		files.ServeHTTP(&loggedResponse{ResponseWriter: w, record: func(status int) {
			accessLog.Println(client, r.Method, r.URL.EscapedPath(), status)
		}}, r)
	}))
}

// loggedResponse records before it answers, so that a finished download is always in the log.
type loggedResponse struct {
	http.ResponseWriter
	record func(status int)
}

func (w *loggedResponse) WriteHeader(status int) {
	w.record(status)
	w.ResponseWriter.WriteHeader(status)
}

// ReadFrom keeps sendfile in use.
func (w *loggedResponse) ReadFrom(file io.Reader) (int64, error) {
	return io.Copy(w.ResponseWriter, file)
}
