package lab

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
)

// Meter is a proxy that counts the bytes going either way between clients and a daemon.
type Meter struct {
	URL   string
	bytes atomic.Int64
}

// NewMeter starts a Meter in front of a daemon.
func (l *Lab) NewMeter(daemon *Daemon) (*Meter, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l.onClose(func() { _ = listener.Close() })
	m := &Meter{URL: "http://" + listener.Addr().String()}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(io.MultiWriter(m, to), from)
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", strings.TrimPrefix(daemon.URL, "http://")); err != nil {
				_ = client.Close()
			} else {
				go relay(server, client)
				go relay(client, server)
			}
		}
	}()
	return m, nil
}

func (m *Meter) Write(data []byte) (int, error) {
	m.bytes.Add(int64(len(data)))
	return len(data), nil
}

// Take returns the count and starts a new one.
func (m *Meter) Take() int64 { return m.bytes.Swap(0) }
