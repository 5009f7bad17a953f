//! Whatever involves more than one key: the rules between series, and the writes that they pass on.
//!
//! A command's own event is the caller's to raise, since it follows those of the compactions.

use super::{Addition, DuplicatePolicy, Rule, Sample, Series, Times};
use crate::keyspace::{Db, Intent, Write};
use crate::structures::SmallBytes;
use crate::types::Type;
use crate::{Error, Result};

const NO_KEY: Error = Error::new("ERR TSDB: the key does not exist");
pub const WRONG_TYPE: Error =
    Error::new("ERR WRONGTYPE Operation against a key holding the wrong kind of value");
pub const NOT_A_SERIES: Error = Error::new("ERR TSDB: the key is not a TSDB key");
const BEYOND_RETENTION: Error = Error::new(
    "ERR TSDB: When a series has compactions, deleting samples or compaction buckets beyond the \
     series retention period is not possible",
);

/// The series at a key that must hold one.
pub fn require<'a>(db: &'a mut Db, key: &[u8], intent: Intent) -> Result<&'a Series> {
    db.entry(key, intent).ok_or(NO_KEY)?.as_object().or(Err(WRONG_TYPE))
}

pub fn open<'a>(db: &'a mut Db, key: &'a [u8]) -> Result<Write<'a, Series>> {
    db.write(key).map_err(|error| retold(error, WRONG_TYPE))?.ok_or(NO_KEY)
}

/// Change a series, which WATCH and client-side caches see, and leave the event for later.
#[inline]
fn edit<'a>(series: &'a mut Write<Series>) -> &'a mut Series {
    if !series.is_edited() {
        series.outdate();
    }
    series.edit_unwatched()
}

fn retold(error: Error, wrong_type: Error) -> Error {
    if error == Error::WRONG_TYPE { wrong_type } else { error }
}

/// The live series at a key, found with no trace and no change to the table.
pub fn peek<'a>(db: &'a Db, key: &[u8]) -> Option<&'a Series> {
    let (table, position) = (db.table(), db.table().position(key)?);
    let is_live = table.deadline(position).is_none_or(|deadline| !db.has_passed(deadline));
    table.entry(position).as_object().ok().filter(|_| is_live)
}

impl Series {
    /// The rules whose compactions are still there. The series must be the one at `key`.
    pub fn rules<'a>(&'a self, db: &'a Db, key: &'a [u8]) -> impl Iterator<Item = &'a Rule> {
        self.rules
            .iter()
            .filter(move |rule| peek(db, &rule.compaction).is_some_and(|it| it.is_fed_by(key)))
    }

    /// The key of the series that still has a rule for this one.
    pub fn source(&self, db: &Db, key: &[u8]) -> Option<&[u8]> {
        self.source
            .as_deref()
            .filter(|source| peek(db, source).is_some_and(|it| it.rule_for(key).is_some()))
    }

    /// For LATEST, what the open bucket of this compaction's rule holds so far.
    pub fn latest(&self, db: &Db, key: &[u8]) -> Option<Sample> {
        peek(db, self.source.as_ref()?).filter(|source| !source.is_empty())?.rule_for(key)?.latest()
    }

    fn is_fed_by(&self, key: &[u8]) -> bool {
        self.source.as_deref() == Some(key)
    }

    fn rule_for(&self, key: &[u8]) -> Option<&Rule> {
        self.rules.iter().find(|rule| *rule.compaction == *key)
    }

    /// Give each rule the series to read, and gather what it has for its compaction.
    fn consult_rules<T>(
        &mut self,
        mut consult: impl FnMut(&mut Rule, &Self) -> Option<T>,
    ) -> Vec<(SmallBytes, T)> {
        let mut rules = std::mem::take(&mut self.rules);
        let ask = |rule: &mut Rule| consult(rule, self).map(|it| (rule.compaction.clone(), it));
        let answers = rules.iter_mut().filter_map(ask).collect();
        self.rules = rules;
        answers
    }

    /// Store a bucket that has been worked out again, whatever the options say.
    fn put_bucket(&mut self, sample: Sample) {
        let late = self.resolved(sample, DuplicatePolicy::Last).filter(|_| !self.is_empty());
        self.apply(late.map_or(Addition::Append(sample), Addition::Late));
    }
}

/// Get ready to write a series and those that it is linked with, so that none of that can fail.
fn prepare(db: &mut Db, key: &[u8]) -> Result<()> {
    let series = require(db, key, Intent::Write)?;
    let linked: Vec<_> = series.linked_keys().into_iter().map(SmallBytes::new).collect();
    // A replica must be told of an expiry before it decides whether a rule counts.
    linked.iter().for_each(|other| _ = db.find(other, Intent::Peek));
    db.prepare_writes(&linked.iter().map(|other| &**other).chain([key]).collect::<Vec<_>>())
}

/// Drop the links of the series at `key` whose other ends no longer name it.
fn prune(db: &mut Db, key: &[u8]) -> Result<()> {
    let Some(series) = peek(db, key) else { return Ok(()) };
    let rules: Vec<_> = series.rules(db, key).cloned().collect();
    let source = series.source(db, key).map(SmallBytes::new);
    if rules.len() < series.rules.len() || source != series.source {
        let mut series = open(db, key)?;
        let series = series.edit_unwatched();
        (series.rules, series.source) = (rules, source);
    }
    Ok(())
}

/// What [`add`] has done.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Added {
    /// `by_setting` is the policy that applied, if the series has none of its own.
    Stored {
        by_setting: Option<DuplicatePolicy>,
    },
    /// It was too near to the newest sample, which is at this time.
    Ignored(u64),
    NoSuchKey,
}

/// Add a sample, under the series' duplicate policy unless one is given.
#[inline]
pub fn add(
    db: &mut Db,
    key: &[u8],
    sample: Sample,
    policy: Option<DuplicatePolicy>,
) -> Result<Added> {
    let setting = db.limits().ts_duplicate_policy;
    let Some(mut series) = db.write::<Series>(key).map_err(|error| retold(error, NOT_A_SERIES))?
    else {
        return Ok(Added::NoSuchKey);
    };
    let policy = policy.or(series.options.duplicate_policy);
    let addition = series.plan(sample, policy.unwrap_or(setting))?;
    let stays_here = match addition {
        Addition::Ignore => return Ok(Added::Ignored(series.newest.time)),
        Addition::Append(_) => !series.rules.iter().any(|rule| rule.is_closed_by(sample.time)),
        Addition::Late(_) => series.rules.is_empty(),
    };
    if stays_here {
        let series = edit(&mut series);
        series.apply(addition);
        series.rules.iter_mut().for_each(|rule| _ = rule.append(sample));
    } else {
        drop(series);
        add_and_pass_on(db, key, addition)?;
    }
    Ok(Added::Stored { by_setting: policy.is_none().then_some(setting) })
}

#[inline(never)]
fn add_and_pass_on(db: &mut Db, key: &[u8], addition: Addition) -> Result<()> {
    prepare(db, key)?;
    prune(db, key)?;
    let mut source = open(db, key)?;
    edit(&mut source).apply(addition);
    let buckets = edit(&mut source).consult_rules(|rule, source| match addition {
        Addition::Append(sample) => rule.append(sample),
        Addition::Late(sample) => rule.revise(source, sample.time),
        Addition::Ignore => None,
    });
    drop(source);
    for (key, bucket) in buckets {
        let mut compaction = open(db, &key)?;
        if let Addition::Late(_) = addition {
            edit(&mut compaction).put_bucket(bucket);
            continue;
        }
        // A compaction may turn a bucket down as too old, which is no fault of the source's sample.
        if let Ok(addition) = compaction.plan(bucket, DuplicatePolicy::Last) {
            edit(&mut compaction).apply(addition);
        }
        compaction.notify("ts.add:dest");
    }
    Ok(())
}

/// Remove the samples at these times, and say how many there were.
pub fn remove(db: &mut Db, key: &[u8], times: Times) -> Result<usize> {
    prepare(db, key)?;
    let series = peek(db, key).ok_or(NO_KEY)?;
    let starts = series.rules(db, key).map(|rule| rule.grid.bucket(times.first).start);
    let earliest_start = starts.min();
    if earliest_start.is_some_and(|start| start < series.horizon()) {
        return Err(BEYOND_RETENTION);
    }
    let (count, newest) = (series.samples.count(times), series.newest.time);
    if count == 0 && earliest_start.is_none() {
        return Ok(0);
    }
    if series.rules.iter().any(|rule| rule.grid.bucket(times.first).start < series.horizon()) {
        // Only a rule that has ended is in the way, but a Redis that still holds it would refuse.
        db.prepare_record(series.heap_size())?;
        prune(db, key)?;
        db.record_rebuilding(key);
        let [first, last] = [times.first, times.last].map(|time| time.to_string());
        db.record(&[b"TS.DEL", key, first.as_bytes(), last.as_bytes()]);
    }
    prune(db, key)?;
    let mut source = open(db, key)?;
    edit(&mut source).remove(times);
    let removals =
        edit(&mut source).consult_rules(|rule, source| Some(rule.remove(source, times, newest)));
    drop(source);
    let mut reopened = Vec::new();
    for (key, removal) in removals {
        let mut compaction = open(db, &key)?;
        let compaction = edit(&mut compaction);
        removal.revised.into_iter().for_each(|bucket| compaction.put_bucket(bucket));
        compaction.remove(removal.emptied);
        reopened.push(removal.reopens.then(|| take_back_bucket(compaction, newest)));
    }
    let mut reopened = reopened.into_iter();
    edit(&mut open(db, key)?).consult_rules(|rule, source| {
        rule.reopen(source, reopened.next()??);
        None::<()>
    });
    Ok(count)
}

/// Remove a compaction's last bucket that was closed before `newest`, and give its time, or 0.
fn take_back_bucket(compaction: &mut Series, newest: u64) -> u64 {
    let chunk = compaction.samples.overlapping(Times::before(newest)).next_back();
    let Some(time) = chunk.filter(|it| !it.is_empty()).map(|it| it.last().time) else { return 0 };
    compaction.remove(Times { first: time, last: time });
    time
}

pub fn create_rule(db: &mut Db, key: &[u8], rule: Rule) -> Result<()> {
    let target = &*rule.compaction.clone();
    let refuse_if = |is_so: bool, error| if is_so { Err(Error::new(error)) } else { Ok(()) };
    refuse_if(key == target, "ERR TSDB: the source key and destination key should be different")?;
    prepare(db, key)?;
    let is_fed = |db: &Db, key| peek(db, key).is_some_and(|it| it.source(db, key).is_some());
    refuse_if(is_fed(db, key), "ERR TSDB: the source key already has a source rule")?;
    prepare(db, target)?;
    let feeds = peek(db, target).is_some_and(|it| it.rules(db, target).next().is_some());
    refuse_if(feeds, "ERR TSDB: the destination key already has a dst rule")?;
    refuse_if(is_fed(db, target), "ERR TSDB: the destination key already has a src rule")?;
    prune(db, key)?;
    prune(db, target)?;
    edit(&mut open(db, target)?).source = Some(SmallBytes::new(key));
    let mut source = open(db, key)?;
    let rules = &mut edit(&mut source).rules;
    rules.reserve_exact(1);
    rules.push(rule);
    Ok(())
}

pub fn delete_rule(db: &mut Db, key: &[u8], target: &[u8]) -> Result<()> {
    prepare(db, key)?;
    if !peek(db, key).is_some_and(|it| it.rules(db, key).any(|rule| *rule.compaction == *target)) {
        return Err(Error::new("ERR TSDB: compaction rule does not exist"));
    }
    edit(&mut open(db, target)?).source = None;
    edit(&mut open(db, key)?).rules.retain(|rule| *rule.compaction != *target);
    Ok(())
}

/// Tell the series that are linked with a renamed one its new key.
pub(super) fn follow_rename(db: &mut Db, old_key: &[u8], new_key: &[u8]) {
    // RENAME has happened and cannot fail now, so no memory is asked for.
    let _ = prepare(db, new_key);
    db.prepare_writes(&[])
        .and_then(|()| relink(db, old_key, new_key))
        .expect("the keys hold series");
}

fn relink(db: &mut Db, old_key: &[u8], new_key: &[u8]) -> Result<()> {
    let Some(series) = peek(db, new_key) else { return Ok(()) };
    // What the new key held is gone, so a link that still names it must not pass to this series.
    let is_other = |key: &&[u8]| *key != new_key;
    let source = series.source(db, old_key).filter(is_other).map(SmallBytes::new);
    let rules = series.rules(db, old_key).filter(|rule| is_other(&&*rule.compaction));
    let rules: Vec<_> = rules.cloned().collect();
    if let Some(source) = &source {
        let mut source = open(db, source)?;
        let rules = &mut edit(&mut source).rules;
        rules.retain(|rule| *rule.compaction != *new_key);
        for rule in rules.iter_mut().filter(|rule| *rule.compaction == *old_key) {
            rule.compaction = SmallBytes::new(new_key);
        }
    }
    for rule in &rules {
        edit(&mut open(db, &rule.compaction)?).source = Some(SmallBytes::new(new_key));
    }
    let mut series = open(db, new_key)?;
    if series.source != source || series.rules.len() != rules.len() {
        let series = series.edit_unwatched();
        (series.rules, series.source) = (rules, source);
    }
    Ok(())
}
