package appconfig

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/open-feature/go-sdk/openfeature"

	"github.com/resgen/resgen/templates/service/flags"
)

// GroupsAttribute names the attribute, given to flags.WithTarget, that lists the user's groups as a []string.
const GroupsAttribute = "groups"

const maxPercent = 100

// subject is the user and groups that a flag is evaluated for. Microsoft's filters use no other attribute.
type subject struct {
	user   string
	groups []string
}

func subjectOf(target flags.Target) subject {
	user, _ := target[openfeature.TargetingKey].(string)
	who := subject{user: user}
	switch groups := target[GroupsAttribute].(type) {
	case string:
		who.groups = []string{groups}
	case []string:
		who.groups = groups
	case []any: // as decoded from the JSON claims of a token
		for _, group := range groups {
			who.groups = append(who.groups, fmt.Sprint(group))
		}
	}
	return who
}

func (s subject) isAmong(users []string) bool { return s.user != "" && slices.Contains(users, s.user) }

func (s subject) isInAny(groups []string) bool {
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(s.groups, group) })
}

// fallsIn reports whether the user's percentile is in the range. It hashes the user as Microsoft's libraries do, so that services
// in other languages get the same result. With no user, only the range from 0 to 100 matches.
func (s subject) fallsIn(seed string, from, to float64) bool {
	if s.user == "" {
		return from <= 0 && to >= maxPercent
	}
	sum := sha256.Sum256([]byte(s.user + "\n" + seed))
	percentile := float64(binary.LittleEndian.Uint32(sum[:])) / math.MaxUint32 * maxPercent
	return percentile >= from && (percentile < to || to >= maxPercent)
}

type filter func(subject) bool

type namedFilter struct {
	Name       string
	Parameters json.RawMessage
}

var filters = map[string]func(id string, parameters []byte) (filter, error){
	"timewindow": timeWindow, "percentage": percentage, "targeting": targeting,
}

func (n namedFilter) compile(id string) (filter, error) {
	build := filters[strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(n.Name), "microsoft."), "filter")]
	switch {
	case build == nil:
		return nil, errors.New("is unknown here; use Microsoft.TimeWindow, Microsoft.Percentage or Microsoft.Targeting")
	case len(n.Parameters) == 0:
		return nil, errors.New("has no parameters; give it some, or remove it")
	}
	return build(id, n.Parameters)
}

func timeWindow(_ string, parameters []byte) (filter, error) {
	var window struct {
		Start, End timestamp
		Recurrence any
	}
	err := json.Unmarshal(parameters, &window)
	start, end := time.Time(window.Start), time.Time(window.End)
	switch {
	case err != nil:
		return nil, err
	case window.Recurrence != nil:
		return nil, errors.New("recurs, which isn't supported here; use a filter for each window")
	case start.IsZero() && end.IsZero():
		return nil, errors.New("has neither Start nor End; give it one")
	}
	return func(subject) bool {
		now := time.Now()
		return !now.Before(start) && (end.IsZero() || now.Before(end))
	}, nil
}

type timestamp time.Time

// GMT is the only zone abbreviation accepted, because Go would parse any other as if it were UTC.
var timestampLayouts = []string{"Mon, 2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 -0700", "2 Jan 2006 15:04:05 GMT", time.RFC3339}

func (m *timestamp) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	for _, layout := range timestampLayouts {
		if parsed, err := time.Parse(layout, strings.TrimSpace(string(text))); err == nil {
			*m = timestamp(parsed)
			return nil
		}
	}
	return fmt.Errorf("%q is not a time with a zone; write it as RFC 1123 in GMT, or as RFC 3339", text)
}

// percent may be a number or a number in quotes.
type percent float64

func (p *percent) UnmarshalJSON(data []byte) error {
	var number float64
	if err := json.Unmarshal([]byte(strings.Trim(string(data), `"`)), &number); err != nil || number < 0 || number > maxPercent {
		return fmt.Errorf("%s is not a percentage; give a number from 0 to %d", data, maxPercent)
	}
	*p = percent(number)
	return nil
}

func (p percent) includes(who subject, seed string) bool { return who.fallsIn(seed, 0, float64(p)) }

// percentage gives each user a stable result. Microsoft's own filter picks at random on every read.
func percentage(id string, parameters []byte) (filter, error) {
	var share struct{ Value *percent }
	if err := json.Unmarshal(parameters, &share); err != nil {
		return nil, err
	}
	if share.Value == nil {
		return nil, errors.New("has no Value; give it a percentage")
	}
	return func(who subject) bool { return share.Value.includes(who, id) }, nil
}

type audience struct {
	Users  []string
	Groups []struct {
		Name              string
		RolloutPercentage percent
	}
	DefaultRolloutPercentage percent
	Exclusion                struct{ Users, Groups []string }
}

func targeting(id string, parameters []byte) (filter, error) {
	var given struct{ Audience *audience }
	if err := json.Unmarshal(parameters, &given); err != nil {
		return nil, err
	}
	a := given.Audience
	if a == nil {
		return nil, errors.New("has no Audience; give it one")
	}
	return func(who subject) bool {
		if who.isAmong(a.Exclusion.Users) || who.isInAny(a.Exclusion.Groups) {
			return false
		}
		for _, group := range a.Groups {
			if slices.Contains(who.groups, group.Name) && group.RolloutPercentage.includes(who, id+"\n"+group.Name) {
				return true
			}
		}
		return who.isAmong(a.Users) || a.DefaultRolloutPercentage.includes(who, id)
	}, nil
}
