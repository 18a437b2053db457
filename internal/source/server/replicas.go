package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// A member is an entry of system.clusters.
type member struct {
	address string
	local   bool
}

// findReplicas chooses the cluster and learns which of its replicas answer.
func (c *Client) findReplicas(ctx context.Context) error {
	c.alone = &group{conn: c.conn}
	if _, err := c.alone.call(ctx); err != nil {
		return err
	}
	c.replicas, c.holders = c.alone, c.alone

	name, members, err := c.chooseCluster(ctx)
	if err != nil || name == "" || len(members) == 1 && members[0].local {
		return err
	}
	// The roll call skips dead replicas if the user may ask for that. Later statements do only if it found one.
	all := &group{conn: c.conn, cluster: name, skipDead: !c.session.fixedSettings, skipsUnasked: c.session.skipsDead}
	absent, err := all.call(ctx)
	if conn.HasCode(err, conn.ReadOnly, conn.SettingConstrained) {
		all.skipDead = false
		absent, err = all.call(ctx)
	}
	if conn.Refused(err) || conn.ReplicaFailed(err) {
		c.noteLeftOut(all, members, err)
		return nil
	} else if err != nil {
		return err
	}
	all.skipDead = all.skipDead && len(absent) > 0
	for _, position := range absent {
		// The members are unknown to a user who may not read system.clusters.
		replica := fmt.Sprintf("number %d of cluster %s", position, name)
		if int(position) <= len(members) {
			replica = members[position-1].address
		}
		c.notices = append(c.notices, unavailable(replica))
	}
	c.replicas = all
	if c.shared, err = c.tableIsShared(ctx); err != nil || c.shared {
		return err
	}
	c.holders = all
	return nil
}

func (c *Client) noteLeftOut(all *group, members []member, err error) {
	var others []string
	for _, m := range members {
		if !m.local {
			others = append(others, m.address)
		}
	}
	why := fmt.Sprintf("The cluster could not be read (%s). Try again, or connect to each replica in turn.", conn.Reason(err))
	if conn.HasCode(err, conn.AccessDenied) {
		why = fmt.Sprintf("To read them: GRANT REMOTE, CREATE TEMPORARY TABLE ON *.* TO %s.", c.grantee())
	} else if conn.ReplicaFailed(err) && !all.skipDead {
		why = fmt.Sprintf("The cluster could not be read (%s), and a read-only user may not skip a dead replica. Connect to each replica in turn.", conn.Reason(err))
	}
	c.notices = append(c.notices, notice.New(notice.ReplicasLeftOut, "Only %s was read, and not %s of cluster %s. %s",
		c.conn.Address(), cmp.Or(strings.Join(others, ", "), "the rest"), all.cluster, why))
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// grantee is the user's name as a GRANT statement needs it.
func (c *Client) grantee() string {
	if plainName.MatchString(c.session.user) {
		return c.session.user
	}
	return conn.Quote(c.session.user)
}

// chooseCluster returns the cluster that was named, else the one named
// default, else the only one that holds this server, else none.
func (c *Client) chooseCluster(ctx context.Context) (string, []member, error) {
	named := c.options.Cluster
	clusters, err := c.listClusters(ctx)
	switch {
	case conn.HasCode(err, conn.AccessDenied) && named != nil:
		return *named, nil, nil
	case conn.HasCode(err, conn.AccessDenied):
		c.notices = append(c.notices, notice.New(notice.ClustersUnknown,
			"Only %s was read, and it may have replicas. To find them: GRANT SELECT ON system.clusters TO %s. Or pass "+option.Cluster+" '' to read it alone.",
			c.conn.Address(), c.grantee()))
		return "", nil, nil
	case err != nil:
		return "", nil, err
	}
	names := slices.Sorted(maps.Keys(clusters))
	if named != nil && *named != "" {
		if clusters[*named] == nil {
			return "", nil, fmt.Errorf("%s has no cluster %q. Its clusters are: [%s]. Pass "+option.Cluster+" '' to read it alone", c.conn.Address(), *named, strings.Join(names, ", "))
		}
		return *named, clusters[*named], nil
	}

	var chosen string
	holding := slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(clusters[name], func(m member) bool { return m.local })
	})
	switch {
	case named != nil:
	case clusters["default"] != nil:
		chosen = "default"
	case len(holding) == 1:
		chosen = holding[0]
	}
	// A stock configuration has a cluster named default that holds only the server itself.
	larger := slices.DeleteFunc(holding, func(name string) bool { return len(clusters[name]) < 2 })
	if len(clusters[chosen]) < 2 {
		c.otherClusters = larger
	}
	if named == nil && len(c.otherClusters) > 0 {
		c.notices = append(c.notices, notice.New(notice.ClusterNotChosen, "Only %s was read. To read its replicas too, pass "+option.Cluster+" with one of: %s.",
			c.conn.Address(), human.List(larger)))
	}
	return chosen, clusters[chosen], nil
}

// listClusters returns the members of each cluster as clusterAllReplicas numbers them: in order, each address once.
func (c *Client) listClusters(ctx context.Context) (map[string][]member, error) {
	clusters := map[string][]member{}
	var name, host string
	var port uint16
	var local uint8
	err := c.conn.Query(ctx, conn.Render("clusters", nil, nil), []any{&name, &host, &port, &local}, func() error {
		m := member{net.JoinHostPort(host, strconv.Itoa(int(port))), local != 0}
		if !slices.Contains(clusters[name], m) {
			clusters[name] = append(clusters[name], m)
		}
		return nil
	})
	return clusters, err
}

var sharedEngine = regexp.MustCompile(`^(Distributed|Replicated|Shared|View|Merge$)`)

// tableIsShared reports whether the copy of the log may show the same rows on
// several replicas, so that reading it on each would count them twice.
func (c *Client) tableIsShared(ctx context.Context) (bool, error) {
	database, table := c.tableName()
	if database == "system" && table == "trace_log" {
		return false, nil
	}
	var engine string
	if err := c.conn.Query(ctx, conn.Render("engine", nil, conn.Params{"database": database, "table": table}), []any{&engine}, nil); err != nil {
		return false, err
	}
	if !sharedEngine.MatchString(engine) {
		return false, nil
	}
	c.notices = append(c.notices, notice.New(notice.TableReadOnce, "%s.%s is a %s table, so it was read through %s alone, lest a row count twice.",
		database, table, engine, c.conn.Address()))
	return true, nil
}
