"""Which of the tools of tau2-bench's telecom domain write. The phone's tools are the user's, except in solo mode."""

from callgym.rollout import ToolTraits

DOMAINS = ("telecom", "telecom-workflow")

_WRITES = """
    suspend_line resume_line send_payment_request enable_roaming disable_roaming refuel_data
    set_network_mode_preference toggle_airplane_mode reseat_sim_card toggle_data toggle_roaming toggle_data_saver_mode
    set_apn_settings reset_apn_settings toggle_wifi toggle_wifi_calling connect_vpn disconnect_vpn grant_app_permission
    reboot_device make_payment
"""
_READS = """
    get_customer_by_phone get_customer_by_id get_customer_by_name get_details_by_id get_bills_for_customer
    get_data_usage check_status_bar check_network_status check_network_mode_preference run_speed_test check_sim_status
    check_data_restriction_status check_apn_settings check_wifi_status check_wifi_calling_status check_vpn_status
    check_installed_apps check_app_status check_app_permissions can_send_mms check_payment_request done
"""

TRAITS = {
    **dict.fromkeys(_WRITES.split(), ToolTraits(writes=True)),
    **dict.fromkeys(_READS.split(), ToolTraits(writes=False)),
    "transfer_to_human_agents": ToolTraits(writes=False, compare={"summary": "text"}),
}
