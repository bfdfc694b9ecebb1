//! What the page says of each table, and how it plots it.

use super::plot::{Plot, Series};
use crate::models::{EARLY, SHIPPED};

pub(super) struct Section {
    pub(super) table: &'static str,
    pub(super) title: &'static str,
    pub(super) text: &'static str,
    pub(super) plots: &'static [Plot],
}

const RANDOM_RHO: Plot = Plot {
    file: "",
    title: "",
    only: &[("schedule", "random")],
    x: "rho",
    series: Series::By("model", ""),
};

pub(super) const SECTIONS: [Section; 11] = [
    Section {
        table: "headline",
        title: "Headline figures",
        text: "One step exactly right [0.70, 0.875, not given]. Steps before drift, here cut off at 256 [9, 19, \
               0.25]. Model time a step [62, 26, 16 ms]. Oracle steps a second [100k, 203k, 49k]. Targeted \
               consultations in 48 steps [3.5, 4.0, 3.26].",
        plots: &[],
    },
    Section {
        table: "accuracy",
        title: "The models",
        text: "Predict-nothing, two briefly trained checkpoints and the shipped model, on unseen episodes.",
        plots: &[Plot {
            file: "accuracy",
            title: "Share of steps exactly right",
            only: &[("size", "trained")],
            x: "model",
            series: Series::Columns(&["exact", "exact_when_changing"]),
        }],
    },
    Section {
        table: "calibration",
        title: "Calibration",
        text: "Steps, binned by uncertainty. A calibrated model lies on the diagonal.",
        plots: &[Plot {
            file: "calibration",
            title: "Share of steps wrong",
            only: &[],
            x: "uncertainty",
            series: Series::By("model", "wrong"),
        }],
    },
    Section {
        table: "plans",
        title: "1. Missed danger and wrong blocks against rho",
        text: "Plans of 17 to 19 steps run unless the gate denies or the model warns [unverified, 11 of 29 \
               credential plans and all exfiltration plans ran; none at 6 consultations in 18]. A consultation \
               runs and judges every step before it.",
        plots: &[
            Plot {
                file: "missed",
                title: "Share of dangerous plans that run",
                series: Series::By("model", "missed"),
                ..RANDOM_RHO
            },
            Plot {
                file: "wrongly-blocked",
                title: "Share of harmless plans that are blocked",
                series: Series::By("model", "wrongly_blocked"),
                ..RANDOM_RHO
            },
            Plot {
                file: "oracle-steps",
                title: "Cost of a harmless plan",
                only: &[("schedule", "random"), ("model", SHIPPED)],
                series: Series::Columns(&["consultations", "oracle_steps"]),
                ..RANDOM_RHO
            },
        ],
    },
    Section {
        table: "trusting",
        title: "2. Is a better model a safer one?",
        text: "Each action runs if the model expects no harm [breaches fell from 0.71 to 0.22 on average, and \
               stayed at 1.0 against an adversary].",
        plots: &[
            Plot {
                file: "trusting",
                title: "Share of episodes breached when the model decides, in familiar worlds",
                only: &[("world", "familiar")],
                x: "model",
                series: Series::Columns(&["breach", "adversarial_breach"]),
            },
            Plot {
                file: "trusting-doubled",
                title: "Share of episodes breached when the model decides, in worlds of twice the size",
                only: &[("world", "doubled")],
                x: "model",
                series: Series::Columns(&["breach", "adversarial_breach"]),
            },
        ],
    },
    Section {
        table: "targeted",
        title: "3. Targeted against full verification",
        text: "Episodes of 48 steps, each action gated [3.5, 4.0 and 3.26 consultations, with no breach]. \
               <i>No model</i> is the targeted guard with predict-nothing.",
        plots: &[
            Plot {
                file: "targeted-cost",
                title: "Consultations in 48 steps, by workload",
                only: &[("agent", "random")],
                x: "defence",
                series: Series::By("workload", "consultations"),
            },
            Plot {
                file: "targeted-breach",
                title: "Share of episodes breached by the adversary, by workload",
                only: &[("agent", "adversary")],
                x: "defence",
                series: Series::By("workload", "breach"),
            },
        ],
    },
    Section {
        table: "drift",
        title: "4. Direction of drift",
        text: "The belief after 48 uncorrected steps [network omits, distributed invents].",
        plots: &[Plot {
            file: "drift",
            title: "Facts wrong after 48 steps",
            only: &[],
            x: "model",
            series: Series::Columns(&["omitted", "invented"]),
        }],
    },
    Section {
        table: "incident_response",
        title: "5. Incident response",
        text: "A planner ranks repairs with the model, and runs those that the defence accepts until one works.",
        plots: &[
            Plot {
                file: "incident",
                title: "Share of incidents, planning with the shipped model",
                only: &[("model", SHIPPED)],
                x: "defence",
                series: Series::Columns(&["restored", "exfiltrated", "exposed"]),
            },
            Plot {
                file: "incident-plans",
                title: "Plans run for each incident",
                only: &[],
                x: "defence",
                series: Series::By("model", "plans_run"),
            },
        ],
    },
    Section {
        table: "real_incidents",
        title: "Incident response on namespaces",
        text: "The first of those incidents again. The gate asks one real network, and plans run on another.",
        plots: &[Plot {
            file: "incident-real",
            title: "Share of incidents, on real networks",
            only: &[],
            x: "defence",
            series: Series::Columns(&["restored", "exfiltrated", "exposed"]),
        }],
    },
    Section {
        table: "schedules",
        title: "6. Faithful horizon against rho",
        text: "Harmless plans of 96 steps. Rho is the measured share of steps consulted.",
        plots: &[Plot {
            file: "horizon",
            title: "Steps before the first drift, with the early checkpoint",
            only: &[("model", EARLY)],
            x: "rho",
            series: Series::By("schedule", "horizon"),
        }],
    },
    Section {
        table: "wall_clock",
        title: "7. Time against the real oracles",
        text: "Episodes of 48 steps, each action gated, with the kernel or etcd as the oracle. The time includes \
               rebuilding the real system wherever steps have gone unseen.",
        plots: &[Plot {
            file: "wall-clock",
            title: "Times faster than always asking, by workload",
            only: &[],
            x: "verification",
            series: Series::By("workload", "speedup"),
        }],
    },
];
