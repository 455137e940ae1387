package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/quic-go/qpack"
	"github.com/quic-go/quic-go/quicvarint"
)

const dataFrame, headersFrame = 0, 1

func frame(kind uint64, payload []byte) []byte {
	return append(quicvarint.Append(quicvarint.Append(nil, kind), uint64(len(payload))), payload...)
}

// sendFields sends what the library would correct or refuse.
func sendFields(ctx context.Context, r request, c *client) (answer, error) {
	terms := c.transport.TLSClientConfig.Clone()
	terms.ServerName, terms.NextProtos = r.SNI, []string{"h3"}
	connection, err := c.transport.Dial(ctx, "", terms, nil)
	if err != nil {
		return answer{}, err
	}
	context.AfterFunc(ctx, func() { connection.CloseWithError(0x100, "") })
	c.transport.NewClientConn(connection)
	stream, err := connection.OpenStreamSync(ctx)
	if err != nil {
		return answer{}, err
	}
	var block bytes.Buffer
	encoder := qpack.NewEncoder(&block)
	for _, field := range r.Fields {
		encoder.WriteField(qpack.HeaderField{Name: field[0], Value: field[1]})
	}
	message := frame(headersFrame, block.Bytes())
	if r.Body != nil {
		message = append(message, frame(dataFrame, []byte(*r.Body))...)
	}
	go func() {
		stream.Write(message)
		stream.Close()
	}()
	return readAnswer(bufio.NewReader(stream))
}

func readAnswer(stream *bufio.Reader) (answer, error) {
	a := answer{Headers: http.Header{}}
	for {
		kind, err := quicvarint.Read(stream)
		if err == io.EOF {
			return a, nil
		}
		if err != nil {
			return a, err
		}
		length, _ := quicvarint.Read(stream)
		payload := make([]byte, length)
		if _, err := io.ReadFull(stream, payload); err != nil {
			return a, err
		}
		switch kind {
		case dataFrame:
			a.Text += string(payload)
		case headersFrame:
			next := qpack.NewDecoder().Decode(payload)
			for field, err := next(); err == nil; field, err = next() {
				a.Headers.Add(field.Name, field.Value)
			}
			a.Status, _ = strconv.Atoi(a.Headers.Get(":status"))
		}
	}
}
