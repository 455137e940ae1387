package main

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// A client keeps one connection, and makes another when the server ends it, as a browser does.
type client struct {
	transport  *http3.Transport
	handshakes atomic.Int32
	latest     atomic.Pointer[quic.Conn]
}

// A deaf socket is what a forged address looks like to the server.
type deaf struct{ net.PacketConn }

func (d deaf) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		if _, _, err := d.PacketConn.ReadFrom(buffer); err != nil {
			return 0, nil, err
		}
	}
}

func newClient(r request) (*client, error) {
	terms := &tls.Config{InsecureSkipVerify: true, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if r.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(r.Cert), []byte(r.Key))
		if err != nil {
			return nil, err
		}
		terms.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	server, err := net.ResolveUDPAddr("udp", r.Address)
	if err != nil {
		return nil, err
	}
	c := &client{}
	dial := func(ctx context.Context, _ string, terms *tls.Config, options *quic.Config) (*quic.Conn, error) {
		socket, err := net.ListenPacket("udp", net.JoinHostPort(r.From, "0"))
		if err != nil {
			return nil, err
		}
		if r.NeverListens {
			socket = deaf{socket}
		}
		connection, err := quic.DialEarly(ctx, socket, server, terms, options)
		if err != nil {
			socket.Close()
			return nil, err
		}
		context.AfterFunc(connection.Context(), func() { socket.Close() })
		c.handshakes.Add(1)
		c.latest.Store(connection)
		return connection, nil
	}
	c.transport = &http3.Transport{TLSClientConfig: terms, Dial: dial, DisableCompression: true}
	return c, nil
}
