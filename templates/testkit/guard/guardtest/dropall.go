//resgen:optional

package guardtest

import "context"

// DropAll drops every connection, old or new, until restore is called. Unlike Refuse, it keeps the port open.
// No data passes once it has returned.
func (l *Link) DropAll() (restore func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sever()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.current.Err() != nil {
			l.current, l.sever = context.WithCancel(context.Background())
		}
	}
}
