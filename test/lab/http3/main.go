// An HTTP/3 client for the tests. Each line of its input is a request in JSON, and each line of its output an answer.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
)

type request struct {
	ID int
	// Requests that name the same connection share it. One without a name has its own.
	Connection                string
	Address, From, SNI        string
	Cert, Key                 string
	Method, Authority, Path   string
	Headers                   map[string]string
	Body                      *string
	HidesLength, NeverListens bool
	// Closes the named connection first, and keeps its session.
	Reconnects bool
	// Sent as they are, in place of the method, the target and the headers.
	Fields    [][2]string
	TimeoutMs int
}

type answer struct {
	ID          int         `json:"id"`
	Error       string      `json:"error,omitempty"`
	Status      int         `json:"status"`
	Headers     http.Header `json:"headers"`
	Text        string      `json:"text"`
	Certificate []byte      `json:"certificate"`
	// How many handshakes the named connection has taken so far.
	Handshakes    int32 `json:"handshakes"`
	UsedEarlyData bool  `json:"usedEarlyData"`
}

func roundTrip(ctx context.Context, r request, c *client) (answer, error) {
	target, err := url.ParseRequestURI(r.Path)
	if err != nil {
		return answer{}, err
	}
	target.Scheme, target.Host = "https", r.SNI
	sent := &http.Request{Method: r.Method, URL: target, Host: r.Authority, Header: http.Header{}}
	for name, value := range r.Headers {
		sent.Header.Set(name, value)
	}
	if r.Body != nil {
		sent.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(*r.Body)), nil }
		sent.Body, _ = sent.GetBody()
		sent.ContentLength = int64(len(*r.Body))
		if r.HidesLength {
			sent.ContentLength = -1
		}
	}
	response, err := c.transport.RoundTrip(sent.WithContext(ctx))
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{
		Status:        response.StatusCode,
		Headers:       response.Header,
		Text:          string(text),
		Certificate:   response.TLS.PeerCertificates[0].Raw,
		Handshakes:    c.handshakes.Load(),
		UsedEarlyData: c.latest.Load().ConnectionState().Used0RTT,
	}, err
}

var kept sync.Map

func perform(r request) (answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(r.TimeoutMs)*time.Millisecond)
	defer cancel()
	c, err := newClient(r)
	if err != nil {
		return answer{}, err
	}
	if r.Connection == "" {
		defer c.transport.Close()
	} else {
		first, _ := kept.LoadOrStore(r.Connection, c)
		c = first.(*client)
	}
	if r.Reconnects {
		c.transport.CloseIdleConnections()
	}
	if r.Fields != nil {
		return sendFields(ctx, r, c)
	}
	return roundTrip(ctx, r, c)
}

func main() {
	var printing sync.Mutex
	input, output := json.NewDecoder(bufio.NewReader(os.Stdin)), json.NewEncoder(os.Stdout)
	for {
		var r request
		if input.Decode(&r) != nil {
			return
		}
		go func() {
			a, err := perform(r)
			a.ID = r.ID
			if err != nil {
				a.Error = err.Error()
			}
			printing.Lock()
			defer printing.Unlock()
			output.Encode(a)
		}()
	}
}
