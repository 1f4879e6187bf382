# docs/liveness.md says what to do about each.
groups:
  - name: qualify
    rules:
      # The state is left out of the labels, so that going from one bad state to another does not restart the wait.
      - alert: QualifyResidentNotWorking
        expr: max without (state) (qualify_resident_state{state=~"dead|failing|stalled|looping"}) == 1
        for: 30s
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.resident }} is dead, failing, stalled or looping"

      - alert: QualifyLimitUsedUp
        expr: qualify_limit_used_up == 1
        labels: { severity: page }
        annotations:
          summary: "The world at {{ $labels.instance }} can make no more calls until it is restarted"

      - alert: QualifyTargetDown
        expr: up{job="qualify"} == 0 or absent(up{job="qualify"})
        for: 30s
        labels: { severity: page }
        annotations:
          summary: "Nothing is known of the agents: qualify can't be scraped"

      # In traces, an agent that hangs or dies looks like this and no other way.
      - alert: QualifyResidentUnknown
        expr: qualify_resident_state{state="unknown"} == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Nothing shows that {{ $labels.resident }} is working"

      - alert: QualifyNoResidents
        expr: qualify_residents == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "No agent's spans have reached {{ $labels.instance }}"

      - alert: QualifyBudgetLow
        expr: qualify_budget_remaining_usd < 0.1 * qualify_budget_usd
        labels: { severity: warning }
        annotations:
          summary: "Under a tenth of the budget is left at {{ $labels.instance }}"

      - alert: QualifyAttemptsLow
        expr: qualify_attempts_remaining < +Inf and predict_linear(qualify_attempts_remaining[15m], 3600) < 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "At this pace {{ $labels.instance }} reaches its attempt cap within an hour"

      - alert: QualifySpansLost
        expr: increase(qualify_exports_refused_total[5m]) > 0 or increase(qualify_spans_rejected_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is turning spans away, so it may miss a failure"
