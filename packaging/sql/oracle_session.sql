-- Prints the `kstacks profile` command for one Oracle session: its server process, and the addresses in the SGA of its
-- wait event and wait time. Only SYS can read the x$ tables.
--
--   sqlplus -s / as sysdba @oracle_session.sql SID

set verify off feedback off heading off pagesize 0 linesize 200 trimout on

with fields as (
    -- Where the two columns lie in a row of x$ksuse.
    select max(decode(c.kqfconam, 'KSUSEOPC', c.kqfcooff)) as event_offset,
           max(decode(c.kqfconam, 'KSUSETIM', c.kqfcooff)) as time_offset
      from x$kqfta t
      join x$kqfco c on c.kqfcotab = t.indx
     where t.kqftanam = 'X$KSUSE'
), session_row as (
    select p.spid, to_number(rawtohex(r.addr), rpad('X', 16, 'X')) as address
      from x$ksuse r
      join v$session s on s.saddr = r.addr
      join v$process p on p.addr = s.paddr
     where s.sid = to_number('&1')
)
select 'kstacks profile --pid ' || spid
       || ' --ksuseopc ' || to_char(address + event_offset)
       || ' --ksusetim ' || to_char(address + time_offset)
  from session_row cross join fields;

exit
