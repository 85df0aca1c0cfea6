//resgen:optional

package setting

// KeyTokenTimeout is the key of an OAuth2 client's timeout for a token.
const KeyTokenTimeout = "token-timeout"
