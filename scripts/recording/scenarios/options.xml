<?xml version="1.0" encoding="UTF-8"?>
<!-- One OPTIONS. Its answer shows that the proxy is up and has worked off its queue. -->
<scenario name="Ping">
  <send retrans="500">
    <![CDATA[
      OPTIONS sip:[domain] SIP/2.0
      Via: SIP/2.0/UDP [local_ip]:[local_port];branch=z9hG4bK.o1.[pid].[call_number]
      Max-Forwards: 70
      From: <sip:ping@[domain]>;tag=[pid].[call_number]
      To: <sip:[domain]>
      Call-ID: [call_id]
      CSeq: 1 OPTIONS
      Content-Length: 0
    ]]>
  </send>
  <recv response="200"/>
</scenario>
