//resgen:optional

package setting

// KeyWriteTimeout is the key of a streaming route's timeout for one write.
const KeyWriteTimeout = "write-timeout"
