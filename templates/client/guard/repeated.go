//resgen:optional

package guard

import "context"

// MarkRepeated records that an earlier run may have sent calls with the same idempotency keys, which may still be in
// flight. It has the effect of Work.Repeated on a context that WithWork or WithKey has already returned.
func MarkRepeated(ctx context.Context) {
	if keys := scopeOf(ctx).keys; keys != nil {
		keys.mu.Lock()
		defer keys.mu.Unlock()
		keys.repeated = true
	}
}
