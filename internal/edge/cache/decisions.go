package cache

import (
	"database/sql"

	"google.golang.org/protobuf/proto"

	"github.com/usc-scheduler/usc/internal/edge/wire"
)

// Past these limits the oldest go.
const (
	// MaxDecisions is how many decisions wait for the centre.
	MaxDecisions = 1000
	// maxRevisions is for each context.
	maxRevisions = 64
)

// Record keeps a decision, unless it repeats one that is kept. A revision that isn't empty is
// remembered as admitted to the context of that key.
func (c *Cache) Record(decision *wire.Decision, key, revision string) error {
	body, err := proto.Marshal(decision)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var id uint64
	err = c.write(func(tx *sql.Tx) error {
		// INSERT OR IGNORE would use up an id, and write to the disk.
		_, err := tx.Exec(`
			INSERT INTO decisions (key, body) SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM decisions WHERE key = ?1);
			DELETE FROM decisions WHERE id <= (SELECT id FROM decisions ORDER BY id DESC LIMIT 1 OFFSET ?3)`, decision.Key, body, MaxDecisions)
		if err == nil && revision != "" {
			err = admit(tx, key, revision)
		}
		if err != nil {
			return err
		}
		return tx.QueryRow("SELECT max(id) FROM decisions").Scan(&id)
	})
	if err == nil {
		c.lastDecision = id
	}
	return err
}

func admit(tx *sql.Tx, key, revision string) error {
	_, err := tx.Exec(`
		INSERT OR REPLACE INTO revisions VALUES (?1, ?2);
		DELETE FROM revisions WHERE context = ?1 AND rowid <= (SELECT rowid FROM revisions WHERE context = ?1 ORDER BY rowid DESC LIMIT 1 OFFSET ?3)`,
		key, revision, maxRevisions)
	return err
}

// Admitted reports whether Record has remembered a revision.
func (c *Cache) Admitted(key, revision string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.db.QueryRow("SELECT 1 FROM revisions WHERE context = ? AND revision = ?", key, revision).Scan(new(int)) == nil
}

// LastDecision returns an id that no kept decision exceeds, and every later one will.
func (c *Cache) LastDecision() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastDecision
}

// Decisions returns the oldest decisions, up to an id.
func (c *Cache) Decisions(through uint64, limit int) ([]*wire.Decision, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var decisions []*wire.Decision
	err := each(c.db, func(row *sql.Rows) error {
		var id uint64
		var body []byte
		decision := &wire.Decision{}
		err := row.Scan(&id, &body)
		if proto.Unmarshal(body, decision) != nil {
			decision.Reset() // A damaged one mustn't hold up the rest. The centre ignores an empty one.
		}
		decision.Id, decisions = id, append(decisions, decision)
		return err
	}, "SELECT id, body FROM decisions WHERE id <= ? ORDER BY id LIMIT ?", through, limit)
	return decisions, err
}

// ForgetDecisions deletes those with after < id ≤ through.
func (c *Cache) ForgetDecisions(after, through uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.write(func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM decisions WHERE id > ? AND id <= ?", after, through)
		return err
	})
}
