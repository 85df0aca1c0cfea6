package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// randomAnswer answers at random, goes back, and changes its mind.
func randomAnswer(random *rand.Rand, sc *screen) string {
	typed := []string{"1", "2", "40", "0", "0.5", "1s", "20s", "2h", "1MiB", "5/s"}
	if !sc.number {
		typed = []string{"alpha", "beta", "gamma", "delta", "request", "project"}
	}
	keys := slices.DeleteFunc(sc.keys(), func(key string) bool { return key == "yes" || key == "no" })
	switch roll := random.IntN(20); {
	case roll == 0 && sc.heading != "Project":
		return backKey
	case roll == 1:
		return reviewKey
	case sc.acceptText != nil && (roll < 14 || len(keys) == 0):
		return typed[random.IntN(len(typed))]
	default:
		return keys[random.IntN(len(keys))]
	}
}

// finishingAnswer takes the shortest way to the end.
func finishingAnswer(sc *screen, turn int) string {
	keys := sc.keys()
	if sc.problem != "" && !slices.Contains(keys, catalog.Deferred) {
		// The earlier answer breaks a rule, so try another.
		others := slices.DeleteFunc(keys, func(key string) bool { return key == "no" })
		if sc.number {
			others = append(others, "1", "2", "0.5", "1s", "20s", "9m", "3h", "1GiB", "2GiB", "8GiB")
		} else if sc.acceptText != nil {
			others = append(others, fmt.Sprint("name", turn), fmt.Sprint("/path", turn), "json:id", "@daily", "UTC")
		}
		return others[rand.New(rand.NewPCG(uint64(turn), 0)).IntN(len(others))]
	}
	for _, key := range []string{"yes", "done", catalog.Deferred} {
		if slices.Contains(keys, key) {
			return key
		}
	}
	switch {
	case sc.heading == "All answers" || sc.title == "Which setting?":
		return backKey
	case sc.preset != "":
		return ""
	case strings.HasPrefix(sc.title, "cron:"):
		return "@daily"
	case strings.HasPrefix(sc.title, "pattern:"):
		return fmt.Sprint("/path", turn)
	case strings.HasPrefix(sc.title, "key:"):
		return "json:id"
	case strings.HasPrefix(sc.title, "time-zone:"):
		return "UTC"
	case strings.HasPrefix(sc.title, "probe-failures:"):
		return "2" // App Service takes no fewer
	case sc.number:
		return someNumber(sc, turn)
	case sc.acceptText != nil:
		return fmt.Sprint("name", turn)
	default:
		return keys[0]
	}
}

// someNumber answers for a number that can't be left to deploy time.
func someNumber(sc *screen, turn int) string {
	for as, number := range map[setting.Type]string{
		setting.Cores: "1", setting.Size: "2GiB", setting.Duration: "20s", setting.Fraction: "0.5", setting.Port: fmt.Sprint(1000 + turn),
	} {
		if sc.syntax == as.Describe() {
			return number
		}
	}
	return "1"
}

func checkValid(t *testing.T, s *spec.Spec) {
	t.Helper()
	broken, _ := s.Budget()
	if problems := append(s.Validate(), broken...); len(problems) > 0 {
		t.Errorf("the answers have problems:\n%v", problems)
	}
}

func TestRandomAnswersCanAlwaysBeCompleted(t *testing.T) {
	const wandering, most = 120, 1000
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, random, turn := fromFile(t, identity), rand.New(rand.NewPCG(seed, 0)), 0
			leaves := seed%3 == 0
			err := newInterview(s, fromScratch, fake(func(sc *screen) (string, error) {
				switch turn++; {
				case turn < wandering:
					return randomAnswer(random, sc), nil
				case leaves:
					return "", ErrCancelled
				case turn > most:
					t.Fatalf("stuck at: %s", screenText(sc))
				}
				return finishingAnswer(sc, turn), nil
			})).run()
			if err != nil && !errors.Is(err, ErrCancelled) || err == nil && len(s.Missing()) > 0 {
				t.Errorf("got %v, with %d questions open", err, len(s.Missing()))
			}
			checkValid(t, s)
		})
	}
}

// A new kind or section is covered as soon as the catalogue has it.
func TestEveryKindCanBeDescribedAt80By24(t *testing.T) {
	for _, section := range catalog.Named() {
		for _, kind := range section.Kinds {
			t.Run(section.Noun+" "+kind.Name, func(t *testing.T) {
				s, turn := fromFile(t, process), 0
				err := newInterview(s, fromScratch, fake(func(sc *screen) (string, error) {
					checkFits(t, sc)
					switch turn++; {
					case turn == 1:
						return section.Noun, nil
					case turn == 2 && section.NamedByKind(), turn == 3 && section.KindKey != "":
						return kind.Name, nil
					case sc.refused:
						t.Fatalf("refused: %s", screenText(sc))
					}
					return finishingAnswer(sc, turn), nil
				})).run()
				if c := cmp.Or(s.Find(kind.Name), s.Find("name2")); err != nil || len(s.Missing()) > 0 || c.Kind() != kind {
					t.Errorf("got %v, with %d questions open", err, len(s.Missing()))
				}
				checkValid(t, s)
			})
		}
	}
}

func checkFits(t *testing.T, sc *screen) {
	t.Helper()
	lines := strings.Split(shown(newForm(sc, newStyles(true), nil)), "\n")
	flowed := strings.Join(strings.Fields(strings.Join(lines, " ")), " ")
	if len(lines) != defaultHeight || !strings.Contains(flowed, sc.title) || !strings.Contains(flowed, sc.advice) {
		t.Errorf("%q isn't shown whole in:\n%s", sc.title, strings.Join(lines, "\n"))
	}
}
