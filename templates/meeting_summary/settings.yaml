triggers:
  # qanat emit MeetingRecordingStopped -i transcript=@standup.txt
  - {pipeline: meeting_summary, enabled: false, event: MeetingRecordingStopped, on_settle: deliver}
