//! Parses an AdmissionReview, and decides it from the objects in a store.

use k8s_openapi::jiff::Timestamp;
use serde_json::value::RawValue;

use super::{
    decision::{Decision, Outcome, PodPatch},
    request_info::{RequestInfo, reviewed_kind},
};
use crate::{
    admission::{
        request::{Malformed, Operation, Request},
        workload::{PodOrJob, SourceJson},
    },
    fluid::{Effect, Kind, meta::Owner, object::Object, observed::controlling_owner},
    k8s::{opaque::Opaque, unreadable::UnreadableField},
    mutate::{self, PatchTarget},
    rules::{
        Checker, Environment, ObjectStore, Pending, Policy, Query, Trigger, Verdict,
        data_operations_invalid,
    },
};

/// A review that has been read, but not yet decided.
pub enum Review<'a> {
    Workload(Request<'a, PodOrJob<'a>>, SourceJson<'a>),
    Repair(Request<'a>, RequestObjects),
    Rules(Request<'a>, RequestObjects),
    Unhandled(Request<'a>),
}

/// The object that a request is about and, in an update, its old version.
pub struct RequestObjects {
    object: Object,
    old: Option<Object>,
}

/// The work that a review asks for. It can be decided again after more objects have been fetched.
#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost every pod an allocation"
)]
pub enum Evaluation<'a> {
    Patch(PatchTarget<'a>),
    Repair(&'a RequestObjects, &'a str),
    Rules(&'a Object, Trigger<&'a Object>),
    Nothing,
}

impl<'a> Review<'a> {
    pub fn to_mutate(body: &'a str) -> Result<Self, Malformed> {
        // Nearly every request is for a pod. Trying that first means that most bodies are parsed only
        // once.
        let workload_error = match Request::<PodOrJob<'_>>::parse(body) {
            Ok(request) if creates_workload(&request) => {
                return Ok(Self::Workload(request, SourceJson::Review(body)));
            }
            other => other.err(),
        };
        let request: Request<'_> = Request::parse(body)?;
        if let Some(error) = workload_error
            && creates_workload(&request)
        {
            return Err(error);
        }
        // Don't repair a malformed object. The API server checks types after mutation, and gives a better
        // message.
        let objects = RequestObjects::read(&request).ok().flatten();
        Ok(
            match objects.filter(|objects| objects.object.metadata().unreadable.is_empty()) {
                Some(objects) if request.operation != Operation::Delete => {
                    Self::Repair(request, objects)
                }
                _ => Self::Unhandled(request),
            },
        )
    }

    pub fn to_validate(body: &'a str) -> Result<Self, Malformed> {
        let request: Request<'_> = Request::parse(body)?;
        match RequestObjects::read(&request) {
            Ok(Some(objects)) => Ok(Self::Rules(request, objects)),
            Ok(None) => Ok(Self::Unhandled(request)),
            Err(Malformed::Object(_)) if request.operation == Operation::Delete => {
                Ok(Self::Unhandled(request))
            }
            Err(error) => Err(error),
        }
    }

    pub fn info(&self) -> RequestInfo<'a> {
        match self {
            Self::Workload(request, _) => RequestInfo::of(
                request,
                request
                    .object
                    .as_ref()
                    .map(PodOrJob::name)
                    .unwrap_or_default(),
            ),
            Self::Repair(request, _) | Self::Rules(request, _) | Self::Unhandled(request) => {
                RequestInfo::of(request, request.name.clone())
            }
        }
    }

    pub fn evaluation(&self) -> Result<Evaluation<'_>, Malformed> {
        Ok(match self {
            Self::Workload(request, json) => {
                let workload = request.object.as_ref().ok_or(Malformed::NoObject)?;
                Evaluation::patch(
                    reviewed_kind(request).unwrap_or(Kind::Pod),
                    &request.namespace,
                    workload,
                    *json,
                )?
            }
            Self::Repair(request, objects) => {
                Evaluation::Repair(objects, request.object.ok_or(Malformed::NoObject)?.get())
            }
            Self::Rules(request, RequestObjects { object, old }) => Evaluation::Rules(
                object,
                match (request.operation, old) {
                    (Operation::Delete, _) => Trigger::Delete,
                    (_, Some(old)) => Trigger::Update(old),
                    (_, None) => Trigger::Create,
                },
            ),
            Self::Unhandled(_) => Evaluation::Nothing,
        })
    }
}

impl RequestObjects {
    /// `None` unless the request writes a Job, a CronJob, a Namespace or one of Fluid's objects.
    fn read(request: &Request<'_>) -> Result<Option<Self>, Malformed> {
        let (kind, json, old) = match (
            reviewed_kind(request).filter(|kind| *kind != Kind::Pod),
            request.operation,
        ) {
            (None, _) | (_, Operation::Other) => return Ok(None),
            (Some(kind), Operation::Create) => (kind, request.object, None),
            (Some(kind), Operation::Update) => (kind, request.object, request.old_object),
            (Some(kind), Operation::Delete) => (kind, request.old_object, None),
        };
        let read = |json: &RawValue| match Object::parse_lenient(kind, json.get()) {
            Ok(object) => Ok(object.in_namespace(&request.namespace)),
            Err(error) => Err(Malformed::Object(error.to_string())),
        };
        Ok(Some(Self {
            object: read(json.ok_or(Malformed::NoObject)?)?,
            // If the old object can't be parsed, check the new one alone, so that the user can still fix
            // it.
            old: old.and_then(|old| read(old).ok()),
        }))
    }
}

impl<'a> Evaluation<'a> {
    pub fn patch(
        kind: Kind,
        namespace: &str,
        workload: &'a PodOrJob<'a>,
        json: SourceJson<'a>,
    ) -> Result<Self, Malformed> {
        Ok(PatchTarget::recognise(kind, namespace, workload, json)?
            .map_or(Self::Nothing, Self::Patch))
    }

    pub fn decide(&self, store: &dyn ObjectStore, policy: &Policy) -> Decision {
        let checker = || Checker {
            store,
            policy,
            environment: Environment::Admission,
            now: Timestamp::now(),
        };
        match self {
            Self::Patch(target) => patch(target, &checker()).unwrap_or_else(|query| {
                let pending = vec![Pending {
                    rule: "patch",
                    query,
                    is_decisive: true,
                }];
                Verdict {
                    pending,
                    ..Verdict::default()
                }
                .into()
            }),
            Self::Repair(RequestObjects { object, old }, json) => {
                let verdict = checker().repair(object, old.as_ref());
                Decision {
                    repair: verdict
                        .patch(|| serde_json::from_str::<Opaque>(json).unwrap_or_default()),
                    ..verdict.into()
                }
            }
            Self::Rules(object, trigger) => {
                let metadata = object.metadata();
                let mut decision = Decision::from(checker().check(object, *trigger));
                if decision.outcome() == Outcome::Denied {
                    decision.event_target = event_target(object, *trigger);
                }
                if ![Trigger::Delete, Trigger::Update(*object)].contains(trigger) {
                    let note = |UnreadableField { path, reason }: &_| {
                        format!("the checks that read {path} were skipped: {reason}")
                    };
                    decision.notes.extend(metadata.unreadable.iter().map(note));
                }
                decision
            }
            Self::Nothing => Decision::default(),
        }
    }
}

fn creates_workload<O>(request: &Request<'_, O>) -> bool {
    request.operation == Operation::Create
        && matches!(reviewed_kind(request), Some(Kind::Pod | Kind::Job))
}

/// The object that gets the Event for a denied write. If the object doesn't exist yet or is being deleted,
/// its owner gets the Event.
fn event_target(object: &Object, trigger: Trigger<&Object>) -> Option<Owner> {
    let metadata = object.metadata();
    match trigger {
        Trigger::Update(old) if metadata.is_terminating() => {
            metadata.new_dataset_owner(old.metadata()).cloned()
        }
        Trigger::Update(_) => Some(Owner {
            kind: metadata.kind.name().into(),
            name: metadata.name.clone(),
            uid: metadata.uid.clone(),
            controller: false,
        }),
        _ => controlling_owner(metadata).cloned(),
    }
}

fn patch(target: &PatchTarget<'_>, checker: &Checker<'_>) -> Result<Decision, Query> {
    let Some(mut sources) = checker.store.sources_of(target, checker.policy)? else {
        return Ok(Decision::default());
    };
    let plan = mutate::plan(target, &sources);
    let owner = sources.owners.pop();
    let mut verdict = Verdict::default();
    if let Some(owner) = &owner
        && !plan.problems.is_empty()
    {
        // `classify` reads the namespace but can't return a query, so have the namespace fetched first.
        checker.namespace_mode(&target.source.namespace)?;
        let rule = &data_operations_invalid::RULE;
        let problems = plan.problems.clone();
        verdict.findings = checker.classify(rule, Effect::NeverWorks, owner.metadata(), problems);
    }
    // If no runtime was found for the pod, it may not be Fluid's at all.
    let is_fluid_pod = owner.is_some() || target.is_of_cache_runtime();
    Ok(Decision {
        patched: is_fluid_pod.then_some(PodPatch {
            role: target.role,
            owner,
            plan,
        }),
        ..verdict.into()
    })
}
